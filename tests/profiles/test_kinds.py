"""The tables that list the kinds of column, one in each layer, stay in step."""

from typing import get_args

from driftgauge.profiles import KINDS
from driftgauge.rendering.charts import DRAWINGS
from driftgauge.rendering.html import templates
from driftgauge.signals.by_kind import MEASURES
from driftgauge.tables import ColumnType


def test_every_type_has_a_summary_and_every_scored_one_has_signals_and_a_chart():
    scored = {name: kind for name, kind in KINDS.items() if kind.keeps_values}
    assert KINDS.keys() == set(get_args(ColumnType))
    assert {kind for kind in MEASURES if kind.keeps_values} == set(scored.values())
    assert DRAWINGS.keys() == scored.keys()
    assert {drawing.template for drawing in DRAWINGS.values()} <= set(templates().list_templates())
