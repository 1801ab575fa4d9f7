"""The HTTP API: a thin shell that parses a request, calls a use case and presents the result."""
