"""What a monitor keeps for good is small."""

import numpy as np
from sqlalchemy import text

from driftgauge.monitoring.upkeep import retention
from support.service import HOURLY, hour


def size_of(api):
    if api.database.is_sqlite:
        api.database.rewrite_file()
        api.database.empty_log()
        return api.database.file_size()
    with api.database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.execute(text("VACUUM FULL windows, batches, checks"))
        tables = "windows", "batches", "checks", "series_scores"
        return sum(connection.scalar(text(f"SELECT pg_total_relation_size('{table}')")) for table in tables)


def test_a_year_of_hours_with_50_columns_and_20_segments_takes_under_2_gb_with_every_score(api):
    def table(*hours):
        generator, count = np.random.default_rng(hours[0] + 100), 600 * len(hours)
        columns = {f"feature_{index}": generator.normal(size=count).round(4).tolist() for index in range(49)}
        return columns | {
            "shop": [f"shop {row % 20}" for row in range(count)],
            "at": np.repeat([*map(hour, hours)], 600).tolist(),
        }

    def size_after(hours):
        api.post_rows(table(*hours))
        api.tick(seconds=5)
        api.tick(days=31)
        retention.sweep(api.database, api.settings, api.now)
        return size_of(api)

    api.watch(**HOURLY, segment_by=["shop"], reference=table(-1))
    before = size_after([0])
    assert (size_after(range(1, 7)) - before) / 6 * 8760 < 2e9
    scores = api.items("/v1/monitors/m/scores", segment='{"shop": "shop 7"}')
    assert [score["score"] > 0 for score in scores] == [True] * 49 * 7
