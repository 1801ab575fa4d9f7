"""The HTTP API: a thin shell that parses a request, calls a use case and presents the result."""

from driftgauge.server.api.application import create_api
from driftgauge.server.service import Service

__all__ = ["Service", "create_api"]
