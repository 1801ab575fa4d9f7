"""examples:
driftgauge compare january.csv february.csv
driftgauge compare train.parquet today.parquet --method psi --threshold 0.2 --json
driftgauge compare january.csv february.csv --html report.html
driftgauge compare old.csv new.csv --columns '{"zip": {"type": "categorical"}}'
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from driftgauge.cli.flags import add_option_flags, options_from_flags
from driftgauge.comparing.comparison import compare_profiled
from driftgauge.errors import InputError
from driftgauge.options import Options
from driftgauge.wording import quoted

_EXIT_CODES = {"ok": 0, "drifted": 1, "insufficient_data": 3}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("reference", help="The file of data as it should be.")
    parser.add_argument("current", help="The file of data to judge.")
    parser.add_argument("--json", action="store_true", help="Print the whole report as JSON.")
    parser.add_argument("--html", type=Path, metavar="FILE", help="Also write the report as one HTML file.")
    add_option_flags(parser, Options)


def run(arguments: Namespace) -> int:
    report, _ = compare_profiled(arguments.reference, arguments.current, options_from_flags(arguments, Options))
    if arguments.html:
        from driftgauge.rendering.html import report_html

        _write(arguments.html, report_html(report), [arguments.reference, arguments.current])
    if arguments.json:
        print(report.model_dump_json(ensure_ascii=True))
    else:
        from driftgauge.rendering.terminal import print_report

        print_report(report)
    return _EXIT_CODES[report.status]


def _write(path: Path, page: str, inputs: list[str]) -> None:
    if path.resolve() in [Path(name).resolve() for name in inputs]:
        raise InputError("--html names a file that is being compared. Give the report a name of its own.")
    try:
        path.write_text(page, encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(
            f"{quoted(str(path))} cannot be written: {error.strerror}. Give --html another path."
        ) from None
