"""The fields of a form that has files."""

from typing import Any

from driftgauge.comparing.profiling import Upload
from driftgauge.errors import InputError


def filled_in(form: dict[str, Any] | None) -> dict[str, Any]:
    """Without the fields that were left empty."""
    return {name: value for name, value in (form or {}).items() if value not in ("", [""])}


def take_file(fields: dict[str, Any], name: str) -> Upload:
    file = fields.pop(name, None)
    if not (isinstance(file, Upload) and file.data):
        raise InputError(f"The {name} file is missing or empty. Choose one that has rows.", field=name)
    # A browser guesses the type from the file's name, and on Windows calls a CSV file a workbook.
    return Upload(file.data)
