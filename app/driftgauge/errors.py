"""Errors that a user can act on. Each door presents them in its own way."""


class DriftgaugeError(Exception):
    """A refusal whose message says what is wrong and what to do."""

    def __init__(
        self, message: str, *, field: str | None = None, column: str | None = None, row: int | None = None
    ) -> None:
        super().__init__(message)
        self.field = field
        self.column = column
        self.row = row


class InputError(DriftgaugeError, ValueError):
    """A table or an option is wrong."""


class TooLargeError(InputError):
    """The input is larger than a stated limit."""


class NotFoundError(DriftgaugeError):
    """The thing named does not exist."""


class ConflictError(DriftgaugeError):
    """The request is sound, but what is stored does not allow it."""


class BusyError(DriftgaugeError):
    """The request is sound, but the server has too much in hand. It may be sent again shortly."""
