"""What the first release stored, in tests/fixtures/first_release. Never remake these: they stand for users' data.

Version 0.1.0 wrote them from the rows of `table`, cut into hourly windows by `at` and into segments by `shop`.

- `profile` is the serialised profile of `table(3, 4)`.
- `sqlite.db` and `postgresql.dump` (by `pg_dump --format=custom`) were filled through the API, with something in every
  table. Monitor `m` has the twelve hours before hour 0 as its reference, a clean hour 0, an hour 1 shifted by 100, and
  hour 2 as a batch not yet folded, sent under the idempotency key `unfolded`. Monitor `rolling` has a rolling baseline,
  no segments, and hours 0 to 2. There are also a webhook `c` with unsent messages, a key, a silence and a comparison.
- `sqlite.json` and `postgresql.json` hold that key's `headers`, that `batch`, and the `replies` of the API's lists.
"""

import gzip
from pathlib import Path

from support.service import hour

FOLDER = Path(__file__).parents[1] / "fixtures" / "first_release"


def table(*hours, shift=0, count=60):
    """Rows by arithmetic alone, so that no library's version changes them."""
    return {
        "at": [hour(index) for index in hours for _ in range(count)],
        "x": [None if row == 7 else row / 4 + shift for row in range(count)] * len(hours),
        "paid_by": [("card", "cash", "größe")[row % 3] for row in range(count)] * len(hours),
        "shop": [("north", "south")[row % 2] for row in range(count)] * len(hours),
    }


def load(name):
    return gzip.decompress((FOLDER / f"{name}.gz").read_bytes())
