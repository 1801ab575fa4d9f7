"""examples:
driftgauge serve
DRIFTGAUGE_WORKERS=4 driftgauge serve
DRIFTGAUGE_DATABASE_URL=postgresql://me@localhost/drift driftgauge serve --host 0.0.0.0
"""

import sys
from argparse import ArgumentParser, Namespace

from driftgauge.server.app import create_server, run_workers, sign_in_link
from driftgauge.settings import Settings, read_settings
from driftgauge.store.database import explaining_outages


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="The address to listen on. Default: 127.0.0.1.")
    parser.add_argument("--port", type=port, default=8000, help="The port to listen on. Default: 8000.")


def run(arguments: Namespace) -> int:
    with explaining_outages():
        settings = read_settings()
        offer_sign_in(settings, arguments.host, arguments.port)
        if settings.workers > 1:
            run_workers(settings, arguments.host, arguments.port)
            return 0
        server = create_server(settings, arguments.host, arguments.port)
    server.run()
    return 0


def offer_sign_in(settings: Settings, host: str, port: int) -> None:
    """Only in a terminal, since a log is read by others."""
    if sys.stdout.isatty() and port:
        link = sign_in_link(settings, host, port)
        print(f"\nOpen the dashboard with this link. It works once, within an hour:\n\n  {link}\n", flush=True)


def port(text: str) -> int:
    if not 0 <= int(text) <= 65535:
        raise ValueError(text)
    return int(text)
