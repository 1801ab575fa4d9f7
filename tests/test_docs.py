"""The manual misses no call, option, method or finding, and its links lead somewhere."""

import re
from pathlib import Path
from typing import get_args

import pytest

from driftgauge.estimators import ESTIMATORS
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.options import ColumnOptions
from driftgauge.report import FindingKind

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def missing(names, *pages):
    text = "".join((ROOT / "docs" / page).read_text() for page in pages)
    return [name for name in names if f"`{name}`" not in text]


def test_every_call_is_listed(sqlite_api):
    paths = sqlite_api.ok("GET", "/openapi.json")["paths"]
    assert missing([f"{method.upper()} {path}" for path in paths for method in paths[path]], "api.md") == []


def test_every_option_method_and_finding_is_described():
    assert missing([*MonitorOptions.model_fields, *ColumnOptions.model_fields], "options.md", "files.md") == []
    assert missing(ESTIMATORS, "methods.md") == []
    assert missing(get_args(FindingKind), "verdicts.md") == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
