"""The server need not be running. The database comes from the same settings as the server's.

examples:
driftgauge keys create model-server --scope write --monitor flights
driftgauge keys list
driftgauge keys revoke 3
"""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import closing
from datetime import UTC, datetime
from typing import get_args

from driftgauge.errors import InputError
from driftgauge.monitoring.access import api_keys
from driftgauge.monitoring.paging import Paging
from driftgauge.options import validated
from driftgauge.rendering.terminal import print_table, printable
from driftgauge.replies import Scope
from driftgauge.settings import read_settings
from driftgauge.store import Database, migrate
from driftgauge.store.database import explaining_outages


def add_arguments(parser: ArgumentParser) -> None:
    parser.set_defaults(action=_list)
    actions = parser.add_subparsers(metavar="ACTION")
    create = actions.add_parser("create", help="Make a key, and print it this once.")
    create.add_argument("name", help="Who holds it.")
    create.add_argument("--scope", choices=get_args(Scope), default="read", help="Default: read.")
    create.add_argument("--monitor", action="append", help="Limit it to this monitor. May be repeated.")
    create.set_defaults(action=_create)
    actions.add_parser("list", help="List the keys. This is the default.")
    revoke = actions.add_parser("revoke", help="Revoke a key.")
    revoke.add_argument("id", type=int, help="Its id, from the list.")
    revoke.set_defaults(action=_revoke)


def run(arguments: Namespace) -> int:
    with closing(Database.from_settings(read_settings())) as database, explaining_outages():
        # Run in the wrong folder, this makes keys that the server never sees. So it says where it is.
        print(f"Keys in {database.location}", file=sys.stderr)
        migrate(database)
        arguments.action(database, arguments)
    return 0


def _create(database: Database, arguments: Namespace) -> None:
    wanted = validated(
        api_keys.NewKey, {"name": arguments.name, "scope": arguments.scope, "monitors": arguments.monitor}
    )
    key, token = api_keys.create_key(database, wanted, datetime.now(UTC))
    print(f"Key {key.id} has the scope {key.scope}. It is shown only this once:", file=sys.stderr)
    print(token)


def _list(database: Database, _arguments: Namespace) -> None:
    page = api_keys.list_keys(database, Paging())
    found = list(page.items)
    while page.next:
        page = api_keys.list_keys(database, Paging(cursor=page.next))
        found += page.items
    rows = [
        [str(key.id), key.name, f"{key.hint}...", key.scope, ", ".join(key.monitors or ["(all)"])]
        + [f"{time:%Y-%m-%d}" if time else "" for time in (key.created_at, key.revoked_at)]
        for key in reversed(found)
    ]
    print_table(["id", "name", "key", "scope", "monitors", "made", "revoked"], rows)


def _revoke(database: Database, arguments: Namespace) -> None:
    if not 0 < arguments.id < 2**63:
        raise InputError("That is not the id of a key. See `driftgauge keys list`.")
    key = api_keys.revoke_key(database, arguments.id, datetime.now(UTC))
    print(printable(f"Key {key.id} ({key.name}) is revoked."))
