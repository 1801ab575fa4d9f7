"""examples:
driftgauge backtest flights.csv --timestamp time_hour --window 1d --reference-until 2013-02-01
driftgauge backtest orders.parquet --timestamp at --window 1h --baseline '{"type": "seasonal", "period": "1d"}'
"""

import json
from argparse import ArgumentParser, Namespace
from collections import Counter
from datetime import datetime
from zoneinfo import ZoneInfo

from driftgauge.cli.option_flags import add_option_flags, options_from_flags
from driftgauge.cli.table_arguments import FORMS, table_at
from driftgauge.monitoring.checks.backtesting import replay
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.rendering.terminal import print_table
from driftgauge.timing import DAY, parse_length


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", nargs="+", help=f"The history: rows with a timestamp, as {FORMS}.")
    parser.add_argument("--reference-until", metavar="TIME", help="Rows before this time are the reference.")
    parser.add_argument("--json", action="store_true", help="Print the alerts as JSON.")
    add_option_flags(parser, MonitorOptions, without=("schedule", "delay", "stale_after", "channels", "retention"))


def run(arguments: Namespace) -> int:
    options = options_from_flags(arguments, MonitorOptions)
    with table_at(*arguments.file) as table:
        result = replay(table, options, arguments.reference_until)
    statuses = Counter(result.statuses)
    if arguments.json:
        print(json.dumps(result.to_dict()))
        return 0
    pattern = "%Y-%m-%d" if parse_length(options.window or "1d").span >= DAY else "%Y-%m-%d %H:%M:%S"

    def local(time: datetime | None) -> str:
        return time.astimezone(ZoneInfo(options.timezone)).strftime(pattern) if time else "still firing"

    incidents = list(dict.fromkeys(alert.incident for alert in result.alerts))
    rows = []
    for number, incident in enumerate(incidents, 1):
        for index, alert in enumerate(alert for alert in result.alerts if alert.incident == incident):
            times, subject = map(local, (alert.started_at, alert.resolved_at)), alert.column or f"({alert.subject})"
            rows.append(["" if index else str(number), *times, subject, alert.first_message or ""])
    if rows:
        print_table(["incident", "started", "resolved", "column", "what changed"], rows)
    print(
        f"Alerts that would have fired: {len(rows):,}. Incidents: {len(incidents):,}. Windows in which one fired: "
        f"{len({alert.fired_at for alert in result.alerts}):,} of {len(result.statuses):,}. "
        f"Drifted: {statuses['drifted']:,}. Not judged: {statuses['insufficient_data']:,}."
    )
    return 0
