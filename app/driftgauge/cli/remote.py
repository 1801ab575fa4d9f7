"""What the commands that call a server share."""

from argparse import ArgumentParser, Namespace

from driftgauge.client import Client
from driftgauge.client.connection import DEFAULT_URL


def add_server_flags(parser: ArgumentParser) -> None:
    # The key has no flag, since other users of the machine can read a command's arguments.
    server = parser.add_argument_group("the server", "The key is read from DRIFTGAUGE_API_KEY.")
    server.add_argument("--url", help=f"Default: DRIFTGAUGE_URL, or else {DEFAULT_URL}.")
    server.add_argument("--retries", type=int, default=5, help="How often a request is repeated. Default: 5.")


def client_from_flags(arguments: Namespace) -> Client:
    return Client(arguments.url, retries=arguments.retries)
