"""A report as terminal text."""

import sys
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from driftgauge.report import ColumnReport, JointReport, Report, worst_first

_STYLES = {"drifted": "bold red", "ok": "green", "insufficient_data": "yellow", "skipped": "dim"}
# A pipe has no width, and a finding is easier to search for on one line.
_UNWRAPPED = 10_000


def print_report(report: Report) -> None:
    rows = [_row(column.column, column) for column in worst_first(report.columns)]
    if report.joint:
        rows.insert(0 if report.joint.status == "drifted" else len(rows), _row("(joint)", report.joint))
    for segment in report.segments:
        where = ", ".join(f"{name}={label}" for name, label in segment.segment.items())
        rows += [_row(f"{c.column} [{where}]", c) for c in worst_first(segment.columns) if c.status == "drifted"]
    print_table(["column", "status", "method", "score", "threshold", "what changed"], rows)
    _console().print(
        Text("\n".join(map(printable, [headline(report), *(f.message for f in report.findings), *report.notes])))
    )


def headline(report: Report) -> str:
    statuses = [column.status for column in report.columns]
    verdict = drifted_in_words(statuses.count("drifted"), statuses.count("ok"))
    if report.segments:
        verdict += f", and {sum(one.status == 'drifted' for one in report.segments)} of {len(report.segments)} segments"
    return f"{verdict} ({report.rows.current:,} rows against {report.rows.reference:,})."


def drifted_in_words(drifted: int, clear: int) -> str:
    return f"{drifted:,} of {drifted + clear:,} columns drifted" if drifted + clear else "Nothing could be judged"


def score_in_figures(value: float) -> str:
    return f"{value:.3f}" if value < 1000 else f"{value:.3g}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Cells are users' text, so they are never read as markup."""
    table = Table(box=None, pad_edge=False)
    for title in header:
        table.add_column(title, overflow="fold", justify="right" if title in ("score", "threshold") else "left")
    for row in rows:
        styles = [_STYLES.get(cell, "") if title == "status" else "" for title, cell in zip(header, row, strict=True)]
        table.add_row(*(Text(printable(cell), style) for cell, style in zip(row, styles, strict=True)))
    console = _console()
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def printable(text: str) -> str:
    """With escapes for control characters, which could drive the terminal, and for what it cannot show."""
    escaped = text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    encoding = sys.stdout.encoding or "utf-8"
    return escaped.encode(encoding, "backslashreplace").decode(encoding)


def _console() -> Console:
    return Console(width=None if sys.stdout.isatty() else _UNWRAPPED, highlight=False)


def _row(name: str, part: ColumnReport | JointReport) -> list[str]:
    score, threshold = ("" if value is None else score_in_figures(value) for value in (part.score, part.threshold))
    words = [finding.message for finding in part.findings] + [note.removesuffix(".") for note in part.notes]
    return [name, part.status, part.method or "", score, threshold, "; ".join(dict.fromkeys(words))]
