"""A header is never swapped for a row of data, or for a title, without a word."""

import pytest

import driftgauge


def columns_of(tmp_path, text, **options):
    (tmp_path / "table.csv").write_text(text)
    return list(driftgauge.profile(tmp_path / "table.csv", **options).layout.types)


def test_a_first_row_with_a_comma_too_many_is_refused_and_not_taken_for_the_header(tmp_path):
    with pytest.raises(driftgauge.InputError, match="Row 1"):
        columns_of(tmp_path, "note,qty\nbolt, large,1\n" + "nut,2\n" * 30)


def test_a_title_as_wide_as_the_header_gets_a_message_whose_option_settles_it(tmp_path):
    text = "Report,Sales\nregion,amount\n" + "north,1.5\nsouth,2\n" * 30
    with pytest.raises(driftgauge.InputError, match="Set `header`"):
        columns_of(tmp_path, text)
    assert columns_of(tmp_path, text, header=2) == ["region", "amount"]
    assert columns_of(tmp_path, "region,amount\nnorth,unknown\n" + "north,1.5\n" * 30) == ["region", "amount"]


def test_quotes_escaped_with_backslashes_do_not_shift_the_columns(tmp_path):
    assert columns_of(tmp_path, 'a,b\n"he said \\"hi\\", ok",1\n"x",2\n') == ["a", "b"]
    assert driftgauge.profile(tmp_path / "table.csv").whole.columns["b"].values.tolist() == [1, 2]


def test_a_row_of_units_that_are_all_dashes_is_not_a_row_of_data(tmp_path):
    columns_of(tmp_path, "shop,ratio,share\n,-,-\n" + "north,1.5,2\n" * 30)
    assert driftgauge.profile(tmp_path / "table.csv").rows == 30
