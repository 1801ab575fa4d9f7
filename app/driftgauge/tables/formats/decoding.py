"""Text in any encoding, as UTF-8."""

import codecs
import math
from collections.abc import Iterable, Iterator
from itertools import chain

from driftgauge.errors import InputError

_ENCODINGS = ["utf_8", "cp1252"]


def as_utf8(blocks: Iterable[bytes], encoding: str | None) -> Iterator[bytes]:
    """One file's blocks. With no `encoding`, the first block that is not ASCII decides it for the whole file."""
    blocks = iter(blocks)
    while not encoding:
        if (block := next(blocks, None)) is None:
            return
        if block.isascii():
            yield block
        else:
            encoding, blocks = _encoding_of(block), chain([block], blocks)
    decoder, is_utf8 = codecs.getincrementaldecoder(encoding)(), codecs.lookup(encoding).name == "utf-8"
    try:
        for block in blocks:
            text = decoder.decode(block)
            yield block if is_utf8 else text.encode()
        if text := decoder.decode(b"", final=True):
            yield text.encode()
    except UnicodeError as error:
        raise InputError(f"The file is not {encoding} ({error}). Correct `encoding`.", field="encoding") from None


def _encoding_of(block: bytes) -> str:
    from charset_normalizer import from_bytes

    if block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf_16"
    fitting = from_bytes(block, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    if not fitting:
        raise InputError(
            "The data is not text in UTF-8, UTF-16 or CP1252. If it is other text, set `encoding`. If it is not text, "
            "send it as xlsx, Parquet or Arrow.",
            field="encoding",
        )
    # The first that fits, however odd its text: the library's own ranking takes the UTF-8 of `€5` for CP1252.
    return min((match.encoding for match in fitting), key=_ENCODINGS.index)
