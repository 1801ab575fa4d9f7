"""examples:
driftgauge compare january.csv february.csv
driftgauge compare train.parquet today.parquet --method psi --threshold 0.2 --json
driftgauge compare january.csv february.csv --html report.html
driftgauge compare training/ 'live/day=2024-02-*/*.parquet'
driftgauge compare old.csv new.csv --columns '{"zip": {"type": "categorical"}}'
"""

from argparse import ArgumentParser, Namespace
from os.path import commonprefix
from pathlib import Path

from driftgauge.cli.option_flags import add_option_flags, options_from_flags
from driftgauge.cli.table_arguments import FORMS, table_at
from driftgauge.comparing.comparison import compare_profiled
from driftgauge.errors import InputError
from driftgauge.options import Options
from driftgauge.wording import quoted

_EXIT_CODES = {"ok": 0, "drifted": 1, "insufficient_data": 3}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("reference", help=f"The data as it should be: {FORMS}.")
    parser.add_argument("current", nargs="+", help="The data to judge, in the same forms or as several files.")
    parser.add_argument("--json", action="store_true", help="Print the whole report as JSON.")
    parser.add_argument("--html", type=Path, metavar="FILE", help="Also write the report as one HTML file.")
    add_option_flags(parser, Options)


def run(arguments: Namespace) -> int:
    options = options_from_flags(arguments, Options)
    _check_sides(arguments.reference, arguments.current)
    with table_at(arguments.reference) as reference, table_at(*arguments.current) as current:
        report, _ = compare_profiled(reference, current, options)
    if arguments.html:
        from driftgauge.rendering.html import report_html

        _write(arguments.html, report_html(report), [arguments.reference, *arguments.current])
    if arguments.json:
        print(report.model_dump_json(ensure_ascii=True))
    else:
        from driftgauge.rendering.terminal import print_report

        print_report(report)
    return _EXIT_CODES[report.status]


def _check_sides(reference: str, current: list[str]) -> None:
    if [reference] == current == ["-"]:
        raise InputError("Standard input can be only one of the two tables. Give the other as a file.")
    # A shell expands `jan/* feb/*` to one list, in which nothing marks the end of the reference.
    if len(commonprefix([reference, current[0]])) > len(commonprefix(current)):  # noqa: RUF071 - by characters
        raise InputError(
            f"{quoted(current[0], 200)} could belong to the reference or to the current table. "
            "Give each side as a folder or as a glob in quotes, such as 'jan/*.csv' 'feb/*.csv'."
        )


def _write(path: Path, page: str, inputs: list[str]) -> None:
    if path.resolve() in [Path(name).resolve() for name in inputs]:
        raise InputError("--html names a file that is being compared. Give the report a name of its own.")
    try:
        path.write_text(page, encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(
            f"{quoted(str(path))} cannot be written: {error.strerror}. Give --html another path."
        ) from None
