"""Connections that fail."""

import logging

import pytest
from sqlalchemy import text

from driftgauge.store.database import OUTAGES, Database


def test_a_connection_cut_off_in_mid_query_is_an_outage_and_is_replaced_quietly(postgres, caplog):
    database = Database(postgres.new_database(), connections=1)
    with pytest.raises(OUTAGES), database.write() as session:
        # A crash can leave the driver like this: still open, and waiting for an answer that it will never read.
        session.connection().connection.driver_connection.pgconn.send_query(b"SELECT 1")
        session.execute(text("SELECT 2"))
    with database.read() as session:
        assert session.scalar(text("SELECT 3")) == 3
    database.close()
    assert [record.getMessage() for record in caplog.records if record.levelno >= logging.ERROR] == []
