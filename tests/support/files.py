"""Small files made in memory, and what driftgauge reads from them."""

import io
import os
from datetime import date

import polars as pl
import pytest
import xlsxwriter

from driftgauge import InputError
from driftgauge.comparing.profiling import Upload, load
from driftgauge.options import Options
from driftgauge.tables import NO_LIMITS, Table, as_labels, infer_types, read_column


def table_of(data, reference=None, limits=NO_LIMITS, **options):
    options = Options(**options)
    habits = None if reference is None else table_of(reference, **options.model_dump(exclude_unset=True)).habits
    data = data.encode() if isinstance(data, str) else data
    return load(Upload(data, trusted=limits is NO_LIMITS) if isinstance(data, bytes) else data, options, limits, habits)


def cells(data, reference=None, **options):
    """Each column as a list: of numbers if it is numeric, and otherwise of labels."""
    table = table_of(data, reference, **options)
    types = infer_types(table, Options(**options).layout().types)
    return {
        name: (read_column(table, name, kind).values if kind == "numeric" else as_labels(table.columns[name])).to_list()
        for name, kind in types.items()
    }


def refused(data, reference=None, **options):
    with pytest.raises(InputError) as caught:
        cells(data, reference, **options)
    return caught.value


def workbook(hidden=(), **sheets):
    """Each sheet is a list of rows. A cell that starts with # is an error value."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        dated = book.add_format({"num_format": "dd/mm/yyyy hh:mm"})
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            sheet.hide() if name in hidden else sheet.activate()
            for row, values in enumerate(rows):
                for place, value in enumerate(values):
                    if isinstance(value, str) and value.startswith("#"):
                        sheet.write_formula(row, place, "=1/0", None, value)
                    else:
                        sheet.write(row, place, value, dated if isinstance(value, date) else None)
    return file.getvalue()


def environment_as_table(data, reading):
    """A reader that tells what its process inherited."""
    return Table({"names": pl.Series(list(os.environ))}, len(os.environ))
