"""The files that a command is given as one table."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from driftgauge.errors import InputError

FORMS = "a file, a folder, a glob in quotes, or - for standard input"


@contextmanager
def table_at(*names: str) -> Iterator[Path | list[Path]]:
    """Standard input is copied to a file, so that it can be read twice, and in batches if it is large."""
    if "-" not in names:
        yield Path(names[0]) if len(names) == 1 else list(map(Path, names))
        return
    if len(names) > 1:
        raise InputError("Standard input cannot be one of several files. Give - alone.")
    with TemporaryDirectory() as folder:
        with (path := Path(folder, "standard input")).open("wb") as file:
            shutil.copyfileobj(sys.stdin.buffer, file)
        yield path
