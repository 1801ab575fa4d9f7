"""File formats. The content decides the format, because names and content types are often wrong."""

import gzip
import io
import re
import zlib

from driftgauge.errors import InputError
from driftgauge.tables.formats.columnar import COLUMNAR_MAGIC, read_columnar
from driftgauge.tables.formats.decoding import as_utf8
from driftgauge.tables.formats.delimited import read_csv
from driftgauge.tables.formats.isolation import read_isolated
from driftgauge.tables.formats.json_text import BOM, check_json_size, read_json
from driftgauge.tables.formats.workbooks import read_workbook
from driftgauge.tables.limits import NO_LIMITS, Limits
from driftgauge.tables.reading import LAST_HEADER_LINE, Reading, Table

GZIP = b"\x1f\x8b"
_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
GZIP_ERRORS = (OSError, EOFError, zlib.error)
_CHUNK = 2**24
_FORMATS = "Send a table as CSV, JSON, JSON Lines, xlsx, Parquet or Arrow, plain or gzipped."
_OTHER_FORMATS = {
    "packed with zstd, bzip2, xz or 7-Zip": rb"\x28\xb5\x2f\xfd|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf",
    "a tar archive": rb"(?s).{257}ustar[\0 ]",
    "a PDF document": rb"%PDF-",
    "a SQLite database": rb"SQLite format 3\0",
    "a web page or XML": rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html[ >]|\?xml|table[ >]|head>)",
    "a Git LFS pointer": rb"version https://git-lfs",
}
# A CSV header may begin with a bracket too, as in `[id],[name]`. A comment is let through, to be refused as JSON.
_JSON_START = (
    rb'\s*+(?://[^\n]*+\s*+|/\*[^*]*+\*/\s*+)*+(?:\{\s*+["\'}/]|\[\s*+(?:[\[\]{"/\d-]|true|false|null|NaN|Inf))'
)


def unpack(data: bytes, limits: Limits = NO_LIMITS, *, trusted: bool = False) -> bytes:
    """`data` without its gzip wrapping, if it has one."""
    if not data.startswith(GZIP):
        return data
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
            unpacked = stream.read(-1 if trusted else _CHUNK)
            # The rest is measured before it is kept, so that a refusal costs no memory.
            while stream.tell() <= limits.max_unpacked_bytes and stream.read(_CHUNK):
                pass
            limits.check("max_unpacked_bytes", size := stream.tell())
            if size > len(unpacked):
                stream.seek(0)
                unpacked = stream.read(size)
    except GZIP_ERRORS as error:
        raise damaged_gzip(error) from None
    if unpacked.startswith(GZIP):
        raise InputError("The data is gzipped twice. Pack it once.")
    return unpacked


def damaged_gzip(error: BaseException) -> InputError:
    return InputError(f"The gzip data is damaged ({error}). Pack it again.")


def may_unpack_past(data: bytes, size: int) -> bool:
    """Whether a file might hold more than `size` bytes, as far as a quick look can tell."""
    if data.startswith(GZIP):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(size + 1)
        except GZIP_ERRORS:
            return False
    return len(data) > size or data.startswith(COLUMNAR_MAGIC + _WORKBOOK_MAGIC)


def read_bytes(data: bytes, reading: Reading, media_type: str = "") -> Table:
    """A table from an unpacked file. `media_type` only settles whether text is JSON or CSV."""
    if is_columnar(data):
        return read_columnar(data, reading) if reading.trusted else read_isolated(read_columnar, data, reading)
    if data.startswith(_WORKBOOK_MAGIC):
        # Even a caller's own: one stray cell in a far corner asks for the memory of the whole sheet.
        return read_isolated(read_workbook, data, reading)
    if media_type.startswith("multipart/") or any(word in media_type for word in ("parquet", "arrow", "spreadsheet")):
        kind = media_type.partition(";")[0]
        problem = "is a form, not a table" if kind.startswith("multipart/") else f"is not {kind}"
        raise InputError(f"The data {problem}. With curl, send the file as the body, with --data-binary @FILE.")
    for name, start in _OTHER_FORMATS.items():
        if re.match(start, data):
            raise InputError(f"The data is {name}. {_FORMATS}")
    _check_size_of_text(data, reading.limits)
    # JSON that is sent as JSON is UTF-8 (RFC 8259), and single records should not wait for a guess.
    text = data if "json" in media_type else b"".join(as_utf8([data], reading.options.encoding))
    text = _unfenced(text.removeprefix(BOM))
    if not text or text.isspace():
        raise InputError(f"The data is empty. {_FORMATS}")
    if "json" in media_type or re.match(_JSON_START, text):
        return read_json(text, reading.limits)
    if _is_binary(text) and not reading.options.separator:
        raise InputError(f"The data is not text. {_FORMATS} If it is text, set `encoding`, such as utf-16-le.")
    return read_csv(text, reading)


def is_columnar(head: bytes) -> bool:
    # A CSV header may begin with PAR1, but has no binary bytes.
    return head.startswith(COLUMNAR_MAGIC) and not re.match(rb"PAR1[^\x00-\x08\n\x0e-\x1f]*+\n", head)


def is_plainly_csv(head: bytes, encoding: str | None) -> bool:
    """Whether a file that begins so is nothing but CSV."""
    # A stored profile begins with 0x89, as no header does.
    if is_columnar(head) or head.startswith((GZIP, b"\x89", *_WORKBOOK_MAGIC)):
        return False
    if any(re.match(start, head) for start in _OTHER_FORMATS.values()):
        return False
    text = next(as_utf8([head], encoding), b"").removeprefix(BOM)
    return not (text.startswith(b"```") or _is_binary(text) or re.match(_JSON_START, text))


def _is_binary(text: bytes) -> bool:
    return len(re.findall(rb"[\x00-\x08\x0e-\x19]", text[:2000])) > 0.2 * len(text[:2000])


def _check_size_of_text(data: bytes, limits: Limits) -> None:
    """Refuse what is plainly too large before decoding copies it. The readers then count more closely."""
    if re.match(_JSON_START, data):
        check_json_size(data, limits)
    elif len(data) > limits.max_cells:
        limits.check("max_cells", data.count(b"\n") - LAST_HEADER_LINE)
        limits.check("max_cells", data.count(b",") / 2 - LAST_HEADER_LINE)


def _unfenced(text: bytes) -> bytes:
    """Without the code fence of a table copied from Markdown, or the end-of-file mark of DOS."""
    if text.startswith(b"```"):
        text = text.partition(b"\n")[2].rstrip().removesuffix(b"```")
    return text.removesuffix(b"\x1a")
