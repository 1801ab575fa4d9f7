"""A monitor with daily windows of 500 rows and 20 days of reference, whose clock starts after all of them."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from driftgauge.timing import rfc3339

DAILY = {"timestamp": "at", "window": "1d"}
MONDAY = datetime(2023, 10, 2, tzinfo=UTC)


def day(index):
    """Day 0 is a Monday."""
    return rfc3339(MONDAY + timedelta(days=index))


def days(*indices, count=500, shift=0.0, seed=0):
    """`count` may be a function of the day."""
    frames = []
    for index in indices:
        generator, size = np.random.default_rng([seed, index + 1000]), count(index) if callable(count) else count
        columns = {"x": generator.normal(10 + shift, 1, size), "y": generator.gamma(4, 1, size)}
        frames.append(
            pl.DataFrame({"at": [day(index)] * size, **columns, "shop": generator.choice(["a", "b", "c"], size)})
        )
    return pl.concat(frame for frame in frames if len(frame))


def as_json(table):
    return table.to_dict(as_series=False)


def watch(api, reference=None, name="m", **options):
    table = days(*range(-20, 0)) if reference is None else reference
    api.watch(name, **DAILY | options, reference=table is not False and as_json(table))


def send(api, table, name="m", **params):
    """Send the rows, and let their checks run."""
    reply = api.post_rows(as_json(table), name, **params)
    api.tick(seconds=5)
    return reply


def statuses(api, name="m"):
    letters = {"ok": ".", "drifted": "D", "insufficient_data": "?"}
    return "".join(letters[check["status"]] for check in api.checks(name))


def spans(api, **filters):
    """The alerts that stand, without those that later rows withdrew."""
    alerts = [alert for alert in api.alerts(kind="drift", **filters) if alert["resolution"] != "rescored"]
    return [(alert["column"] or alert["subject"], alert["started_at"], alert["resolved_at"]) for alert in alerts]


def connect(api, receiver):
    api.ok("PUT", "/v1/channels/c", json=receiver.channel())
    return {"channels": ["c"]}


def told(api, receiver):
    """Every change that the channel has heard of, once the news has had time to go out."""
    api.tick(seconds=6)
    return [change for message in receiver.news() for change in message]
