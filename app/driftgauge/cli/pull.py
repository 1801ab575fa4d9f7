"""The source's connection is read from DRIFTGAUGE_CONNECTION_<NAME> on this machine. The server need not have it.

examples:
driftgauge pull flights
driftgauge pull flights --since 2013-02-01 --url https://drift.example.com
"""

from argparse import ArgumentParser, Namespace

from driftgauge.cli.remote import add_server_flags, client_from_flags
from driftgauge.errors import ConflictError, InputError
from driftgauge.monitoring.pulls.steps import as_result, take_step
from driftgauge.rendering.terminal import printable
from driftgauge.settings import read_settings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("monitor", help="The monitor's name.")
    parser.add_argument("--since", metavar="TIME", help="Also read the windows from this time on, before the lookback.")
    parser.add_argument("--json", action="store_true", help="Print the outcome as JSON.")
    add_server_flags(parser)


def run(arguments: Namespace) -> int:
    settings, name = read_settings(), arguments.monitor
    with client_from_flags(arguments) as client:
        reached = client.start_pull(name, since=arguments.since)
        while step := reached.step:
            try:
                result = as_result(take_step(step, settings.pull_timeout_seconds, settings))
                reached = client.send_pull_step(name, ticket=step.ticket, **result)
            except InputError as error:
                reached = client.send_pull_step(name, ticket=step.ticket, failure=printable(str(error))[:1000])
    if reached.pull is None:
        raise ConflictError("The source was changed while it was being read. Pull again.")
    if arguments.json:
        print(reached.pull.model_dump_json(ensure_ascii=True))
    if not reached.pull.ok:
        raise InputError(printable(reached.pull.detail))
    if not arguments.json:
        print(reached.pull.detail)
    return 0
