"""Times NannyML judging each day of a table, inside its own environment: year_peer.py FILE REFERENCE_UNTIL"""

import sys
import time
import warnings

import pandas as pd
from nannyml import UnivariateDriftCalculator

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    table = pd.read_parquet(sys.argv[1])
    early = table["time_hour"] < sys.argv[2]
    reference, current = table[early], table[~early].reset_index(drop=True)
    options = {"column_names": [name for name in table if name != "time_hour"], "chunk_period": "D"}
    times = []
    while sum(times) < 6:
        started = time.perf_counter()
        UnivariateDriftCalculator(timestamp_column_name="time_hour", **options).fit(reference).calculate(current)
        times.append(time.perf_counter() - started)
    print(min(times))
