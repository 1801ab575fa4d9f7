"""example:
DRIFTGAUGE_DATABASE_URL=postgresql://me@localhost/drift driftgauge migrate
"""

from argparse import ArgumentParser, Namespace

from driftgauge.settings import read_settings
from driftgauge.store import Database, migrate
from driftgauge.store.database import explaining_outages


def add_arguments(parser: ArgumentParser) -> None:
    """The database comes from the environment, so that its password stays off the command line."""


def run(arguments: Namespace) -> int:
    database = Database.from_settings(read_settings())
    with explaining_outages():
        migrate(database)
    database.close()
    print(f"{database.location} is up to date.")
    return 0
