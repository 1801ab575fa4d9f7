"""The docs, for tests that follow them."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def page(name):
    return (DOCS / name).read_text()


def code_under(name, heading):
    """The code blocks of one section."""
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^#+ |\Z)", page(name), re.DOTALL | re.MULTILINE)[1]
    return re.findall(r"^```\w*\n(.*?)^```", section, re.DOTALL | re.MULTILINE)
