"""A second look at types that were inferred from a first batch, which may have been a single row."""

import numpy as np
import polars as pl

from driftgauge.profiles.kinds.categorical import LabelSummary
from driftgauge.profiles.kinds.numeric import NumericSummary
from driftgauge.profiles.layout import Layout
from driftgauge.profiles.profile import Profile
from driftgauge.tables import ColumnType, Table, infer_types


def unscorable_columns(profile: Profile, given: Layout) -> dict[str, ColumnType]:
    """The columns that now turn out to be identifiers or free text, apart from those whose type is `given`."""
    whole = profile.whole
    cells = {
        name: pl.Series([label for label, count in column.labels.items() for _ in range(min(count, 20))])
        for name, column in whole.of_kind(LabelSummary).items()
    }
    for name, column in whole.of_kind(NumericSummary).items():
        if column.complete and len(column.values) == column.count:
            cells[name] = pl.Series(np.flip(column.values))  # The rows' order is lost, so none may be read into it.
    found: dict[str, ColumnType] = {}
    for name, values in cells.items():
        if name in given.types or name in given.segment_by or len(whole.columns) == 1:
            continue
        kind = infer_types(Table({name: values, f"{name} ": values}, len(values)), {})[name]
        if kind in ("identifier", "text"):
            found[name] = kind
    return found
