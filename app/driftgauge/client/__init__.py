"""The client of the HTTP API. It imports nothing of the server."""

from driftgauge.client.calls import Client
from driftgauge.client.connection import ApiError, UnreachableError
from driftgauge.client.row_logger import RowLogger

__all__ = ["ApiError", "Client", "RowLogger", "UnreachableError"]
