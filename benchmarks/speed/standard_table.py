"""The standard table: 40 numeric columns and 10 of labels. It needs only numpy, so every peer can make it."""

import numpy as np

LABEL_COUNTS = (3, 5, 8, 12, 20, 30, 50, 80, 120, 200)


def standard_table(rows: int, seed: int, *, copies: int = 1, drift: bool = False) -> dict[str, np.ndarray]:
    """With `drift`, one numeric column in eight is moved, so that there are findings to put into words."""
    generator = np.random.default_rng(seed)
    table = {}
    for index in range(8 * copies):
        table[f"normal_{index}"] = generator.normal(size=rows)
        table[f"lognormal_{index}"] = generator.lognormal(size=rows)
        table[f"count_{index}"] = generator.poisson(2 + index % 8, rows)
        table[f"sparse_{index}"] = generator.exponential(size=rows) * (generator.random(rows) > 0.7)
        table[f"bounded_{index}"] = generator.beta(2, 5, rows)
    if drift:
        for name in list(table)[::8]:
            table[name] = table[name] * 2 + 1
    for index, labels in enumerate(LABEL_COUNTS * copies):
        names = np.array([f"label_{label}" for label in range(labels)], dtype=object)
        weights = 1 / np.arange(1, labels + 1)
        table[f"label_{index}"] = names[generator.choice(labels, rows, p=weights / weights.sum())]
    return table
