"""Any bytes are refused, or give a profile that can be merged, stored and compared. See docs/contributing.md."""

import struct
import sys
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["driftgauge"]):
    import driftgauge
    from driftgauge.profiles import MAGIC, Profile
    from driftgauge.profiles.encoding import FORMAT_VERSION, decode
    from driftgauge.tables import Limits

TABLE = {
    "at": ["2024-01-01", "2024-01-02"] * 12,
    "x": [1.5, 2, None, "oops", 7, float("inf")] * 4,
    "kind": ["a", "b", "c"] * 8,
}
LIMITS = Limits()
# Stands between the header and the arrays, so that a mutation may change the header's length.
DIVIDER = b"\0|\0"


def seeds():
    cut = driftgauge.profile(TABLE, timestamp="at", window="1d", segment_by="kind")
    whole = driftgauge.profile(TABLE)
    shrunk = Profile(whole.layout, {part: summary.shrink(2, 8) for part, summary in whole.parts.items()})
    for profile in (cut, whole, shrunk):
        data = profile.to_bytes()[len(MAGIC) + 2 :]
        end = 8 + int.from_bytes(data[:8], "little")
        yield data[8:end] + DIVIDER + data[end:]


def read(data):
    header, _, arrays = data.partition(DIVIDER)
    try:
        profile = Profile(*decode(MAGIC + struct.pack("<HQ", FORMAT_VERSION, len(header)) + header + arrays, LIMITS))
    except driftgauge.InputError:
        return
    Profile.from_bytes(Profile.merge([profile, profile]).to_bytes())
    with suppress(driftgauge.InputError):
        driftgauge.compare(profile, TABLE, min_rows=1).model_dump_json()
    with suppress(driftgauge.InputError):
        driftgauge.compare(TABLE, profile, min_rows=1).model_dump_json()


if __name__ == "__main__":
    corpus = Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
    atheris.Setup(sys.argv, read)
    atheris.Fuzz()
