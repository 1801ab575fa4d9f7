"""The HTML report, and the figures behind its charts."""

import html
import re

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import jensenshannon

from driftgauge import compare
from driftgauge.cli import main
from driftgauge.rendering.shapes import cells_of, fitted_cdf


def test_fifty_drifted_columns_fit_in_one_small_file():
    generator = np.random.default_rng(0)
    tables = [{f"column {at}": generator.gamma(2, scale, 5000) for at in range(50)} for scale in (1, 2)]
    report = compare(*tables, method="kl_gamma")
    page = report.to_html()
    assert "50 of 50 columns drifted" in page
    assert len(page.encode()) < 500_000
    assert not re.search(r"<script|<link|src=|url\(|https?:", page)
    assert html.unescape(re.search('srcdoc="([^"]*)"', report._repr_html_())[1]) == page


@pytest.mark.parametrize("method", ["js", "kl", "psi", "kl_normal", "kl_gengamma"])
def test_odd_columns_are_drawn(method):
    odd = {
        "constant": [3.0] * 60,
        "zeros": [0.0] * 60,
        "huge": [-1.7e308, 1.7e308, 0.5] * 20,
        "tiny": [5e-324, 1e-323, 0.0] * 20,
        "offset": [1e15 + at % 7 / 8 for at in range(60)],
        "empty": [None] * 60,
        "<b>label": ["<i>", "b"] * 30,
    }
    for current in (odd, {name: [0.5 + at % 9 for at in range(60)] for name in list(odd)[1:]} | {"new": [1] * 60}):
        page = compare(odd, current, method=method, smoothing=0).to_html()
        assert "&lt;b&gt;label" in page
        assert not re.search(r"<i>|\bnan\b", page)


def test_the_cells_parts_and_the_fitted_curve_agree_with_scipy():
    (column,) = compare({"x": list("a" * 50 + "b" * 30 + "c" * 20)}, {"x": list("a" * 50 + "b" * 45 + "c" * 5)}).columns
    total, middle = jensenshannon([50, 30, 20], [50, 45, 5]) ** 2, 0.125
    parts = {cell.name: cell.part for cell in cells_of(column)}
    assert parts["a"] == 0
    assert parts["c"] == pytest.approx((0.2 * np.log(0.2 / middle) + 0.05 * np.log(0.05 / middle)) / 2 / total)
    values, points = np.random.default_rng(0).gamma(3, 2, 2000), np.array([-1.0, 1, 5, 20])
    (column,) = compare({"x": values}, {"x": values}, method="kl_gamma").columns
    expected = stats.gamma.cdf(points, *stats.gamma.fit(values, floc=0))
    assert fitted_cdf(column, "current")(points) == pytest.approx(expected, abs=1e-6)


def test_the_command_writes_the_file_and_never_over_its_input(tmp_path, capsys):
    table, page = tmp_path / "table.csv", tmp_path / "report.html"
    table.write_text("größe\n" + "1.5\n2.5\n" * 20, encoding="utf-8")
    command = ["compare", str(table), str(table), "--html"]
    assert [main([*command, str(path)]) for path in (page, table, tmp_path)] == [0, 2, 2]
    assert "größe" in page.read_text(encoding="utf-8")
    assert "cannot be written" in capsys.readouterr().err
