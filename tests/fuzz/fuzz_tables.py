"""Any bytes give a profile or an InputError. See docs/contributing.md for how to run this."""

import sys
import warnings
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["driftgauge"]):
    from driftgauge.comparing.profiling import Upload, load, profile_of
    from driftgauge.errors import InputError
    from driftgauge.options import Options
    from driftgauge.tables import Habits, Limits, may_unpack_past

LIMITS = Limits(max_cells=100_000, max_columns=100, max_unpacked_bytes=2**20)
# The first byte of an input picks the options, and whether there was a reference.
OPTIONS = [
    Options(),
    Options(timestamp="at", window="1d", timezone="Europe/Berlin"),
    Options(header=False, decimal=",", null_values=["-9", "x"]),
    Options(header=2, separator=";", segment_by=["b"]),
    Options(header=True, separator=" ", encoding="utf-16-le"),
    Options(timestamp="at", date_format="excel", columns={"a": {"type": "numeric"}}),
    Options(timestamp="at", date_format="%m/%d/%Y", timezone="America/New_York"),
    Options(columns={"a": {"type": "numeric"}, "b": {"type": "categorical"}}),
]
HABITS = [Habits(), Habits(("at", "a", "b"), {"decimal;": ","})]
SEEDS = [
    b'at,a,b\n2024-01-31T10:00:00Z,1.5,x\n2024-02-01 10:00,"$1,234.50","y ""z"""\n',
    b"Title\n\nat;a;b\n;kg;\n31.01.2024 10:00;1.234,5;x\n1 Feb 24 3:04 PM EST;(2,5);y\nTotal;1.232;\n\nSource: us\n",
    b"sep=|\r\nat|a|b\r\n13/01/2024|12%|NA\r\n1700000000|n/a|007\r\n45322.5|1e3|\r\n",
    b'"a"\t"b"\n"1"\t2\t5" disk\n"2"\t3\t "x"\n',
    b"a\n1,5\n\n2,5\n",
    b'[{"at":"2024-01-31","a":1,"b":{"c":[1],"d":null}},{"a":"x","b":2}]',
    b'{"at":20240131,"a":NaN}\n{"a":1e400,"b":true}\n',
    b'{"a":{"0":1,"1":2},"b":{"0":"x","1":null}}',
    b'{"columns":["a","b"],"data":[[1,"x"],[2,"y"]]}',
    b'{"data":[{"a":1}],"count":1}',
    b'{"at":["Jan 31, 2024"],"a":[18446744073709551616],"b":["x"]}',
]


def read(data):
    # Parquet, Arrow and workbooks are parsed by libraries, in a process of their own.
    if not data or may_unpack_past(data[1:], 2**20):
        return
    options, habits = OPTIONS[data[0] % 8], HABITS[data[0] // 8 % 2]
    with suppress(InputError):
        profile_of(load(Upload(data[1:]), options, LIMITS, habits), options.layout(), LIMITS).to_bytes()


if __name__ == "__main__":
    corpus = Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS):
        for choice in range(16):
            (corpus / f"seed-{number}-{choice}").write_bytes(bytes([choice]) + seed)
    warnings.simplefilter("error", RuntimeWarning)
    atheris.Setup(sys.argv, read)
    atheris.Fuzz()
