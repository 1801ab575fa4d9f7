"""A file that the client reads itself means what it would mean to the server."""

import polars as pl
import pytest

from driftgauge.client import packing


@pytest.mark.parametrize("reference_by", ["client", "http"])
@pytest.mark.parametrize("samples_by", ["client", "http"])
def test_the_references_decimal_mark_and_date_order_hold_whoever_reads_the_files(
    client, server, name, tmp_path, reference_by, samples_by
):
    client.put_monitor(name, timestamp="at", window="1d", columns={"note": {"ignore": True}})
    (tmp_path / "reference").write_text("at\tprice\tnote\n" + "25/11/2024\t1.100,5\tx\n" * 30)
    (tmp_path / "samples").write_text("at\tprice\tnote\n" + "02/12/2024\t1.100\tx\n" * 30)
    for by, call, method, part in [
        (reference_by, client.put_reference, "PUT", "reference"),
        (samples_by, client.send, "POST", "samples"),
    ]:
        if by == "client":
            call(name, tmp_path / part)
        else:
            server.client.request(
                method, f"/v1/monitors/{name}/{part}", content=(tmp_path / part).read_bytes()
            ).raise_for_status()
    (check,) = client.check_now(name, since="2024-01-01")
    assert (check.window_start.month, check.columns[0].current.mean) == (12, 1100)


def test_a_rerun_counts_once_although_the_monitor_has_since_learned_a_columns_type(client, name, monkeypatch):
    monkeypatch.setattr(packing, "MOST_SENT_CELLS", 0)
    client.put_monitor(name)
    table = pl.DataFrame({"price": [1.5, 2.5], "coupon": [None, None]})
    client.send(name, table, idempotency_key="monday")
    client.send(name, table.with_columns(coupon=pl.lit(0.5)))
    assert client.send(name, table, idempotency_key="monday").duplicate
