"""What can be found of a value in a database."""

import subprocess
import zlib
from contextlib import suppress
from pathlib import Path

from sqlalchemy import LargeBinary, MetaData, select

from support.postgres import programs_folder


def stored_bytes(api):
    """For SQLite its files, while the server still has them open. For PostgreSQL a dump."""
    if api.database.is_sqlite:
        # Read by another process, since closing a file here would drop SQLite's locks on it.
        command = ["cat", *Path(api.database.location).parent.glob("test.db*")]
    else:
        command = [programs_folder() / "pg_dump", api.database.location]
    return subprocess.run(command, capture_output=True, check=True).stdout


def is_stored(api, text):
    stored = stored_bytes(api) + unpacked(api)
    return text.encode() in stored or text.encode().hex().encode() in stored


def unpacked(api):
    """All that is stored deflated, which a search of the bytes would miss."""
    tables, found = MetaData(), []
    with api.database.engine.connect() as connection:
        tables.reflect(connection)
        columns = [
            one for table in tables.tables.values() for one in table.columns if isinstance(one.type, LargeBinary)
        ]
        for data in (data for column in columns for data in connection.scalars(select(column)) if data):
            for start in (0, 22):  # A profile's preamble has this many bytes.
                with suppress(zlib.error):
                    found.append(zlib.decompress(data[start:]))
    return b"".join(found)
