import csv
import gzip
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.files import cells, refused, table_of

CLEAN = "city,price,count\nZürich,1.5,10\nOslo,2.25,20\nRome,3,30\n"
TRUTH = {"city": ["Zürich", "Oslo", "Rome"], "price": [1.5, 2.25, 3], "count": [10, 20, 30]}
HEADER, _, ROWS = CLEAN.partition("\n")
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
MANY = "a,b\n" + "1,x\n" * 500

SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": GERMAN,
    "sep line": "sep=;\r\n" + GERMAN,
    "sep line with a rare mark": "sep=~\n" + CLEAN.replace(",", "~"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r", 1).replace("20\n", "20\r\n"),
    "no last line end": CLEAN.strip(),
    "dos end mark": CLEAN + "\x1a",
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "big-endian utf-16": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "cp1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Prices\n\n" + CLEAN,
    "padded title": "Prices,,\n,,\n" + CLEAN,
    "titles with commas over semicolons": "Prices, net\nOslo, 2024\n" + GERMAN,
    "title with a quote": 'Prices of 5" disks\n' + CLEAN,
    "details above": "Exported,2024-01-31\nRows,3\n" + CLEAN,
    "comments above": "# made by a tool, version 2\n# do not edit\n" + CLEAN,
    "group names above": "Place,Sales,Sales\n" + CLEAN,
    "units below": f"{HEADER}\n,EUR,(pcs)\n{ROWS}",
    "a line under the header": f"{HEADER}\n-----+-----+-----\n{ROWS}".replace(",", " | "),
    "empty rows": "\n\n" + CLEAN.replace("10\n", "10\n\n   \n,,\n") + ",,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "separator after each row": f"{HEADER}\n" + ROWS.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace(",", ", ").replace("1.5", '"1.5"').replace("price", '"price"'),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "total": CLEAN + "Total,6.75,60\n",
    "total with decimal commas": GERMAN + "Summe;6,75;\n",
    "notes": CLEAN + "\nPrices are net\nSource: our shops, their tills, and so, on\n",
    "row count": CLEAN + "(3 rows)\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "joined files": CLEAN.replace("Rome", f"{HEADER}\nRome"),
    "pandas index": f",{HEADER}\n" + "".join(f"{n},{row}\n" for n, row in enumerate(ROWS.splitlines())),
    "R row labels": f"{HEADER}\n" + "".join(f'"{n}",{row}\n' for n, row in enumerate(ROWS.splitlines(), 1)),
}


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("reference", [None, CLEAN], ids=["alone", "after a reference"])
def test_a_file_as_people_save_it_reads_as_the_clean_one(form, reference):
    assert cells(SAVED[form], reference) == TRUTH


@pytest.mark.parametrize(
    ("text", "truth"),
    [
        ("a,b,c\n1,2\n3\n4,5,6\n", {"a": [1, 3, 4], "b": [2, None, 5], "c": [None, None, 6]}),
        ("a,b\n1,\n2,\n", {"a": [1, 2], "b": [None, None]}),
        ("a,,c\n1,x,2\n", {"a": [1], "column_2": ["x"], "c": [2]}),
        ("a,b\n", {"a": [], "b": []}),
        ("a,b\nNA,NA\n1,2\n", {"a": [None, 1], "b": [None, 2]}),
        ("price\n1,5\n2,25\n3\n", {"price": [1.5, 2.25, 3]}),
        ("price\n1\n\n3\n\n\n", {"price": [1, None, 3]}),
        ("price\n" + "\n" * 9, {"price": [None] * 9}),
        ('price\n1\n""\n\n', {"price": [1, None]}),
        ("People\n\nname,town\nAnn,Oslo\n", {"name": ["Ann"], "town": ["Oslo"]}),
        ("a,b\n1,2\n3,4\n5,6\nTotal,12\nMean,4\n", {"a": [1, 3, 5], "b": [2, 4, 6]}),
        ("Prices\n\nprice\n1\n2\n", {"price": [1, 2]}),
        ("colour\nred\nblue, dark\nred\n", {"colour": ["red", "blue, dark", "red"]}),
        ("id,tags\n1,a|b|c\n2,d|e|f\n", {"id": [1, 2], "tags": ["a|b|c", "d|e|f"]}),
        ("a;b, net\n1;2,5\n3;4,5\n", {"a": [1, 3], "b, net": [2.5, 4.5]}),
        ('a,b\n5" disk,1\n"x, ""y""\nz",2\n3" nail,3\n', {"a": ['5" disk', 'x, "y"\nz', '3" nail'], "b": [1, 2, 3]}),
        ('a,b\n"Best" shop,1\n', {"a": ['"Best" shop'], "b": [1]}),
        ("x^2,b\n1,2\n", {"x^2": [1], "b": [2]}),
        ("a,b\nx^2,2\n", {"a": ["x^2"], "b": [2]}),
        ("PAR1,PAR2\n1,2\n", {"PAR1": [1], "PAR2": [2]}),
        ("[id],[name]\n1,x\n", {"[id]": [1], "[name]": ["x"]}),
        ("*,^a.*$\n1,2\n", {"*": [1], "^a.*$": [2]}),
        ("land,2019,2020\nPeru,5,6\n", {"land": ["Peru"], "2019": [5], "2020": [6]}),
        ("0,1\n0.5,0.25\n", {"0": [0.5], "1": [0.25]}),
        ("name,town\nAnn,Oslo\nBo,Oslo\n", {"name": ["Ann", "Bo"], "town": ["Oslo", "Oslo"]}),
        ("Day,2024-01-31\n\nday,n\n2024-02-01,1\n", {"day": ["2024-02-01"], "n": [1]}),
        ("zip,land\n01234,NA\n90210,US\n", {"zip": ["01234", "90210"], "land": ["NA", "US"]}),
    ],
)
def test_awkward_shapes(text, truth):
    assert cells(text) == truth


@pytest.mark.parametrize("last", ["Total,7", "Average,3", "Ann Lee", "#1 seller,", "Note: late,5"])
def test_a_last_row_that_may_be_data_is_kept(last):
    assert table_of(f"name,n\nShell,2\nBP,4\n{last}\n").rows == 3


def test_the_end_of_a_long_file_is_read_as_its_head_is():
    assert table_of(MANY + "2,y,,,\n" + "Source: one, two, three\n").rows == 501
    assert cells(MANY + '2, "y, z"\n')["b"][-1] == "y, z"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("label", ["€5 off", "Ñ", "½ ç"])
def test_text_that_is_mostly_symbols_keeps_its_encoding(label, encoding):
    assert cells(f"a,n\n{label},1\n{label},2\n".encode(encoding))["a"] == [label] * 2


def test_a_very_long_cell_is_read():
    assert cells(f"a,b\n1,{'x' * 200_000}\n2,y\n")["a"] == [1, 2]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ("1,x\n2,y\n", "header=false"),
        ("?,x,1\n2,y,2\n", "header=false"),
        ("red,small\nblue,small\nred,large\n", "header=false"),
        ("Title\n1,2.5,x\n3,4.5,y\n", "header=false"),
        ("1.5\n2.5\n", "header=false"),
        ("a,b,a\n1,2,3\n", "'a' appears 2 times"),
        ("a,b\n1,x\n2,5,y\n3,z\n", "Row 2 has more fields"),
        ("a,b\n1,2,5\n2,3,5\n", "Row 1 has more fields"),
        (MANY + "2,5,y\n", "Line 502 has more fields"),
        (MANY + '2,"cut sho', "Line 502 opens a quote"),
        ("tags\na|b\nc|d\n", "separator=|"),
        ("a,b1,23,4", "--data-binary"),
        (" \n", "empty"),
        (",,\n,,\n", "only empty rows"),
        ("<!DOCTYPE html>\n<p>Sign in</p>\n", "web page"),
        (b"\x28\xb5\x2f\xfd\x00", "zstd"),
        (CLEAN.encode("utf-16-le").replace(b"\xfc", b"u"), "`encoding`"),
        (gzip.compress(CLEAN.encode())[:-9], "gzip data is damaged"),
        (b"PAR1\x15\x00 cut short", "Parquet data is damaged"),
    ],
    ids=lambda value: repr(value[-24:]),
)
def test_a_file_in_doubt_gets_its_cause_and_remedy(data, words):
    assert words in str(refused(data))


def test_options_settle_what_the_file_does_not():
    assert cells("1,x\n2,y\n", header=False) == {"column_1": [1, 2], "column_2": ["x", "y"]}
    assert cells("1,5\n2,6\n", header=True) == {"1": [2], "5": [6]}
    assert cells("made,by\na,b\n1,2\n", header=2) == {"a": [1], "b": [2]}
    assert cells("tags\na|b\nc|d\n", separator=",") == {"tags": ["a|b", "c|d"]}
    assert cells("a b\n1 2\n", separator="space") == {"a": [1], "b": [2]}
    assert cells("town\n東京\n".encode("shift_jis"), encoding="shift_jis") == {"town": ["東京"]}
    assert cells("a,b\n-999.0,?\n1, x\n", null_values=[-999, "?"]) == {"a": [None, 1], "b": [None, "x"]}
    assert cells({"a": [-999, 1]}, null_values=["-999"]) == {"a": [None, 1]}


def test_a_wrong_option_is_named():
    assert refused(CLEAN, encoding="ascii").field == "encoding"
    assert refused(CLEAN, header=9).field == "header"
    assert "separated by ','" in str(refused(CLEAN, GERMAN, separator=";"))


def test_the_reference_settles_names():
    assert cells(ROWS, CLEAN) == TRUTH
    assert cells("Oslo,1.5,2", CLEAN) == {"city": ["Oslo"], "price": [1.5], "count": [2]}
    assert "header=false" in str(refused("Oslo,1.5\nRome,2.5\n", CLEAN))
    assert cells("UNITPRICE, Id \n1,2\n", "id,Unit Price\n3,4\n") == {"Unit Price": [1], "id": [2]}
    assert cells("a,A\n1,2\n", "A,a\n3,4\n") == {"a": [1], "A": [2]}
    assert cells("tags\na|b\nc|d\n", "tags\na\n") == {"tags": ["a|b", "c|d"]}


def test_cells_of_several_lines_do_not_make_their_commas_the_separator():
    address = "Flat 2, Mill Lane\nLeeds, West Yorkshire\nEngland, UK"
    text = "id;address;total\n" + "".join(f'{n};"{address}";{n + 5}\n' for n in range(3))
    assert cells(text) == {"id": [0, 1, 2], "address": [address] * 3, "total": [5, 6, 7]}


@settings(max_examples=150)
@given(
    st.lists(st.lists(st.text('xy ,;|\t"\né', max_size=5), min_size=2, max_size=2), min_size=1, max_size=6),
    st.sampled_from(",;|\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_is_read_back(rows, separator, quoting):
    file = io.StringIO()
    writer = csv.writer(file, delimiter=separator, quoting=quoting)
    writer.writerows([["a", "n", "b"], *([first, n, second] for n, (first, second) in enumerate(rows))])
    firsts, seconds = ([cell.strip() or None for cell in column] for column in zip(*rows, strict=True))
    assert cells(file.getvalue()) == {"a": firsts, "n": list(range(len(rows))), "b": seconds}


def test_a_header_that_begins_as_zlib_does_is_not_unpacked():
    assert cells("x^2,a\n1,2\n") == {"x^2": [1], "a": [2]}


@pytest.mark.parametrize(
    ("options", "numbers"), [({}, [1.234, 7]), ({"decimal": ","}, [1234, 7]), ({"null_values": ["7"]}, [1.234, None])]
)
def test_options_apply_to_numbers_between_commas(options, numbers):
    assert cells("a,b\n1.234,x\n7,y\n", **options)["a"] == numbers


@pytest.mark.parametrize("options", [{}, {"separator": " "}], ids=str)
@pytest.mark.parametrize(
    "text",
    [
        "city    price  count\nZürich   1.5      10\nOslo     2.25     20  \n  Rome   3\t30\n",
        "     city  price  count\r\n0  Zürich   1.50     10\r\n1    Oslo   2.25     20\r\n2    Rome   3.00     30\r\n",
    ],
    ids=["by hand", "by pandas"],
)
def test_columns_that_are_lined_up_with_spaces(text, options):
    assert cells(text, **options) == TRUTH


def test_spaces_in_quotes_and_around_an_empty_field_are_kept():
    assert cells('a      b\n"x  y"   1\nz      2\n', separator=" ") == {"a": ["x  y", "z"], "b": [1, 2]}
    assert cells("a b c\n1  3\n4 5 6\n", separator=" ") == {"a": [1, 4], "b": [None, 5], "c": [3, 6]}
    assert "Row 2 has too few fields" in str(refused("a   b   c\n1   2   3\n4       6\n", separator=" "))


def test_one_year_can_name_a_column():
    assert cells("Country,2015\nPeru,31\nChad,14.1\n") == {"Country": ["Peru", "Chad"], "2015": [31, 14.1]}
    assert "header=false" in str(refused("Ann,2015\nBo,1987\nCy,2001\n"))
