"""Times one tool comparing two standard tables, inside that tool's own environment: peer.py TOOL ROWS

Each gets pandas frames, made before the clock starts, and its default drift method.
"""

import sys
import time
import warnings

import pandas as pd
from standard_table import standard_table


def evidently(reference: pd.DataFrame, current: pd.DataFrame, labels: list[str], numbers: list[str]):
    from evidently import DataDefinition, Dataset, Report
    from evidently.presets import DataDriftPreset

    definition = DataDefinition(numerical_columns=numbers, categorical_columns=labels)
    return lambda: Report([DataDriftPreset()]).run(
        *(Dataset.from_pandas(side, definition) for side in (current, reference))
    )


def nannyml(reference: pd.DataFrame, current: pd.DataFrame, labels: list[str], numbers: list[str]):
    from nannyml import UnivariateDriftCalculator

    options = {"column_names": numbers + labels, "treat_as_categorical": labels, "chunk_number": 1}
    return lambda: UnivariateDriftCalculator(**options).fit(reference).calculate(current)


def whylogs(reference: pd.DataFrame, current: pd.DataFrame, labels: list[str], numbers: list[str]):
    import whylogs as why
    from whylogs.viz.drift.column_drift_algorithms import calculate_drift_scores

    return lambda: calculate_drift_scores(why.log(current).view(), why.log(reference).view(), with_thresholds=True)


def frouros(reference: pd.DataFrame, current: pd.DataFrame, labels: list[str], numbers: list[str]):
    from frouros.detectors.data_drift import PSI, ChiSquareTest

    pairs = [
        (PSI if name in numbers else ChiSquareTest, reference[name].to_numpy(), current[name].to_numpy())
        for name in reference
    ]

    def compare() -> None:
        for kind, before, after in pairs:
            detector = kind()
            detector.fit(X=before)
            detector.compare(X=after)

    return compare


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tool, rows = sys.argv[1], int(sys.argv[2])

    def prepared(count: int):
        frames = pd.DataFrame(standard_table(count, 0)), pd.DataFrame(standard_table(count, 1, drift=True))
        labels = [name for name in frames[0] if name.startswith("label")]
        return globals()[tool](*frames, labels, [name for name in frames[0] if name not in labels])

    prepared(1000)()  # Imports and caches are not counted.
    work, times = prepared(rows), []
    while sum(times) < 3 and len(times) < 30:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    print(min(times))
