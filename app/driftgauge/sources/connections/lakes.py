"""Files under a folder or a bucket: finding those that can hold the rows that are wanted, and reading them."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any

import polars as pl

from driftgauge.sources import many_files
from driftgauge.sources.connections.dated_folders import may_hold
from driftgauge.sources.connections.failures import SourceError, explained
from driftgauge.sources.connections.file_times import FileTimes, Sieve
from driftgauge.sources.connections.scans import read_delta, read_parquet
from driftgauge.sources.connections.stores import Store
from driftgauge.sources.connections.wanted import Wanted
from driftgauge.tables import Table
from driftgauge.timing import DAY

_JSON = {".json", ".jsonl", ".ndjson"}
_PARQUET = (".parquet", ".parq", ".pq")


def read_lake(url: str, wanted: Wanted) -> Generator[Table]:
    with explained():
        store = Store.at(url)
        parts = PurePosixPath(wanted.source.path or "").parts
        whole = store.look_at(store.root.joinpath(*parts)).type.name != "NotFound"
        fixed = parts if whole else tuple(takewhile(lambda part: not many_files.is_pattern(Path(part)), parts))
        start = store.root.joinpath(*fixed)
        entry = store.look_at(start)
        if entry.type.name == "Directory" and store.look_at(start / "_delta_log").type.name == "Directory" and whole:
            yield from read_delta(store, start, wanted)
            return
        times = FileTimes(url, wanted.period, wanted.reading, wanted.limit) if wanted.period else None
        search = _Search(store, wanted, start.parent if entry.is_file else start, times)
        for file, listed in search.files(start, entry, parts[len(fixed) :]):
            sift: Sieve = partial(times.sifted, listed) if times else iter
            with explained(f"In {store.shown(file)}: "):
                yield from _read_file(store, file, search.base, wanted, sift)
        if not search.found_any:
            raise SourceError(f"There is no file with data at {store.shown(store.root.joinpath(*parts))}.")


def _read_file(store: Store, file: PurePosixPath, base: PurePosixPath, wanted: Wanted, sift: Sieve) -> Iterator[Table]:
    # Folders above the connection are no part of the data.
    named, root = Path(file.relative_to(store.root)), Path(base.relative_to(store.root))
    if file.suffix.lower() in _PARQUET:
        yield from many_files.with_keys(named, root, wanted.reading, lambda _: read_parquet(store, file, wanted, sift))
    else:
        with store.on_disk(file) as copy:
            for table in sift(many_files.with_keys(named, root, wanted.reading, partial(many_files.read_file, copy))):
                # In JSON a key that is left out is null, and not lost.
                absent = [] if _JSON.isdisjoint(file.suffixes) else set(wanted.required) - table.columns.keys()
                yield replace(table, columns=table.columns | dict.fromkeys(absent, pl.Series().clear(table.rows)))


class _Search:
    """Goes down one folder at a time, so that folders of other dates are not even listed."""

    def __init__(self, store: Store, wanted: Wanted, base: PurePosixPath, times: FileTimes | None) -> None:
        self.base, self.found_any = base, False
        self._store, self._limit, self._times = store, wanted.limit, times
        self._period = wanted.period if wanted.source.dated_folders else None
        self._seen: set[tuple[PurePosixPath, int]] = set()

    def files(self, path: PurePosixPath, entry: Any, globs: Sequence[str]) -> Iterator[tuple[PurePosixPath, Any]]:
        """Those at or below `path` with their entries, where `globs` are still to be matched."""
        self._limit.check()
        if entry.type.name == "Directory" and not self._is_in_time(path):
            self.found_any = True
            return
        # A link such as `latest` must not have rows counted twice, nor lead round in a circle.
        if (visit := (self._store.confined(path), len(globs))) in self._seen:
            return
        self._seen.add(visit)
        if entry.is_file and not globs and entry.size:
            self.found_any = True
            if not self._is_too_old(entry):
                yield path, entry
        elif entry.type.name == "Directory":
            yield from self._below(path, globs)

    def _below(self, folder: PurePosixPath, globs: Sequence[str]) -> Iterator[tuple[PurePosixPath, Any]]:
        entries = self._store.within(folder)
        if any(one.base_name in ("_delta_log", ".hoodie") or one.path.endswith(".metadata.json") for one in entries):
            raise SourceError(
                f"{self._store.shown(folder)} is of a Delta, Iceberg or Hudi table, whose files also hold deleted "
                "rows. Give a Delta table's own folder as the `path`, and read the others through a database."
            )
        for entry in entries:
            if self._times and self._times.rules_out(entry):
                self.found_any = True
                continue
            name = entry.base_name
            if many_files.is_hidden(name) or (entry.is_file and "." in name and not many_files.is_table(name)):
                continue
            for rest in _after(name, globs):
                yield from self.files(folder / name, entry, rest)

    def _is_in_time(self, folder: PurePosixPath) -> bool:
        if self._period is None:
            return True
        first, last = self._period.days()
        return may_hold(folder.relative_to(self.base).parts, first, last + self._period.lookback)

    def _is_too_old(self, entry: Any) -> bool:
        """A file holds no rows from after it was written."""
        return bool(self._period and entry.mtime and entry.mtime < self._period.since - DAY)


def _after(name: str, globs: Sequence[str]) -> list[Sequence[str]]:
    """What is left of the globs below an entry of this name, in each way that it matches."""
    if not globs:
        return [globs]
    if globs[0] == "**":
        return [*_after(name, globs[1:]), globs]
    return [globs[1:]] if fnmatchcase(name, globs[0]) else []
