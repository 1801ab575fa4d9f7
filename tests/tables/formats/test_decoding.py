"""A file's text is the same wherever its blocks end."""

import pytest

from driftgauge import InputError
from driftgauge.tables.formats.decoding import as_utf8


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "shift_jis"])
def test_a_block_may_end_inside_a_character_but_the_file_may_not(encoding):
    data = "name\n東京".encode(encoding)
    blocks = [data[at : at + 1] for at in range(len(data))]
    assert b"".join(as_utf8(blocks, encoding)).decode() == "name\n東京"
    with pytest.raises(InputError, match=f"not {encoding}"):
        list(as_utf8(blocks[:-1], encoding))
