"""examples:
driftgauge compare january.csv february.csv
driftgauge compare train.parquet today.parquet --method psi --threshold 0.2 --json
driftgauge compare old.csv new.csv --columns '{"zip": {"type": "categorical"}}'
"""

from argparse import ArgumentParser, Namespace

from driftgauge.commands.flags import add_option_flags, options_from_flags
from driftgauge.comparison import compare_with
from driftgauge.options import Options

_EXIT_CODES = {"ok": 0, "drifted": 1, "insufficient_data": 3}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("reference", help="The file of data as it should be.")
    parser.add_argument("current", help="The file of data to judge.")
    parser.add_argument("--json", action="store_true", help="Print the whole report as JSON.")
    add_option_flags(parser, Options)


def run(arguments: Namespace) -> int:
    report = compare_with(arguments.reference, arguments.current, options_from_flags(arguments, Options))
    if arguments.json:
        print(report.model_dump_json(ensure_ascii=True))
    else:
        from driftgauge.rendering.terminal import print_report

        print_report(report)
    return _EXIT_CODES[report.status]
