"""A CSV file reads the same whether or not its reader is told which columns are numeric."""

import random
import zlib

import polars as pl
import pytest

from driftgauge.comparing.profiling import Upload, load
from driftgauge.errors import InputError
from driftgauge.options import Options
from driftgauge.tables import Habits, Limits, read_column

NUMBERS = ["1", "2.5", "-0", "1.234", "007", "+3", ".5", "5.", "1e5", "1E-400", "1e999", "9007199254740993", ""]
ODD_CELLS = [
    *(" ", " 1", "1 ", "\t2", "2\t", "\xa01", "\ufeff1", "1 000", "1_0", "0x10", "1e", "1f", "--1", "+", "-", "."),
    *("nan", "NaN", "-nan", "nan(1)", "inf", "-Infinity", "infinit", "NA", "null", "true", "$5", "5%", "(5)", "\uff11"),
    *("1.2.3", "1\0", "\0", "\x0c1", "#1", '"1,5"', '"2"', '""', '5" disk', "1,5", "Total", "mean", "Note: 1", "x^2"),
]
ODD_ROWS = [
    *("", " ", ",,", " , , ", "nan,,nan", "nan,nan,nan", "1", "1,2", "1,2,3,", "1,2,3,4", "1,2,3,,", "Total,3,3"),
    *("3,Total,3", ",Total,3", "Source: us,1,2", "# end", "(3 rows)", "HEADER", "HEADER"),
]
HEADERS = ["a,b,c", "b,a,c", "a,c,b", "a,c", "a", ",a,c", "a,b,c,", "A,b,c", "2020,b,inf", "x^2,a,c", '"a","b","c"']
NUMERIC = frozenset({"a", "c", "2020", "inf", "x^2"})


def read(text, numeric, shown=None, **options):
    habits = Habits(("a", "b", "c"), shown or {}, tuple(sorted(NUMERIC)), numeric)
    return load(Upload(text.encode()), Options(**options), Limits(), habits)


def outcome(text, numeric, **how):
    try:
        table = read(text, numeric, **how)
        columns = {name: read_column(table, name, "numeric") for name in NUMERIC & table.columns.keys()}
    except InputError as error:
        return str(error)
    numbers = {
        name: (repr(column.values.to_list()), column.unparsable is not None and column.unparsable.to_list())
        for name, column in columns.items()
    }
    texts = {name: cells.to_list() for name, cells in table.columns.items() if name not in NUMERIC}
    return list(table.columns), table.rows, table.notation, table.habits, numbers, texts


def random_file(generator):
    header = generator.choice(HEADERS)
    rows = [[generator.choice(NUMBERS) for _ in header.split(",")] for _ in range(generator.randint(0, 6))]
    if rows and generator.random() < 0.5:
        generator.choice(rows)[generator.randrange(len(rows[0]))] = generator.choice(ODD_CELLS)
    lines = list(map(",".join, rows))
    if generator.random() < 0.4:
        lines.insert(generator.randint(0, len(lines)), generator.choice(ODD_ROWS).replace("HEADER", header))
    title = generator.choice([[], [], ["Sales", ""], [""]])
    end = generator.choice(["\n", "\r\n"])
    return end.join([*title, header, *lines]) + generator.choice([end, ""])


def test_numbers_that_are_known_are_not_kept_as_text():
    table = read("a,b,c\n1.5,01,\n,02,7\n", NUMERIC)
    assert {name: cells.to_list() for name, cells in table.columns.items()} == {
        "a": [1.5, None],
        "b": ["01", "02"],
        "c": [None, 7.0],
    }


@pytest.mark.parametrize("cell", ODD_CELLS)
def test_an_odd_cell_reads_alike(cell):
    for row in (f"{cell},x,1", f"1,{cell},1", f"1,x,{cell}"):
        for text in (f"a,b,c\n{row}\n1.234,y,2\n", f"a,b,c\n1.234,y,2\n3,z,4\n{row}\n"):
            assert outcome(text, NUMERIC) == outcome(text, frozenset())


@pytest.mark.parametrize("how", [{"decimal": ","}, {"shown": {"decimal,": ","}}, {"null_values": ["7"]}], ids=str)
def test_options_and_habits_still_apply(how):
    text = "a,b,c\n1.234,x,007\n2.345,y,7\n"
    assert outcome(text, NUMERIC, **how) == outcome(text, frozenset(), **how) != outcome(text, NUMERIC)


def test_a_header_that_begins_as_zlib_does_is_not_unpacked(monkeypatch):
    mark, parse = zlib.compress(b"", 2)[:2], pl.read_csv

    def checked(text, **options):
        assert not text.startswith(mark)
        return parse(text, **options)

    monkeypatch.setattr(pl, "read_csv", checked)
    assert read(f"{mark.decode()}2,a,c\n1,2,3\n", NUMERIC).rows == 1


def test_random_files_read_alike():
    generator = random.Random(0)
    for _ in range(600):
        text = random_file(generator)
        assert outcome(text, NUMERIC) == outcome(text, frozenset()), text
