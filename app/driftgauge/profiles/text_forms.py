"""The forms that a text can have, such as its case, script or markup. A text's forms are the bits of one number."""

from typing import NamedTuple

import numpy as np
import polars as pl


class Form(NamedTuple):
    """`words` completes "The share of texts …". An `odd` form gets a cell of its own in the histogram."""

    words: str
    pattern: str
    odd: bool = False
    # Only a text that is not plain ASCII can have it, which spares most texts the search.
    foreign: bool = False


def _script(name: str, letters: str = "") -> Form:
    return Form(f"with {name} letters", f"[{letters}]" if letters else rf"\p{{{name}}}", foreign=True)


# UTF-8 that was read as CP1252 or Latin-1: a leading byte, and then as many trailing ones as it calls for.
_TRAILING = "[\x80-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]"  # noqa: RUF001
_MISREAD = f"\ufffd|[ÂÃÐÑ]{_TRAILING}|[à-ð]{_TRAILING}{{2}}"

# Profiles store the bits and readings are filed under the names, so add only at the end and never rename.
FORMS = {
    "garbled": Form("with a garbled encoding", _MISREAD, odd=True, foreign=True),
    "escapes": Form(
        "with escapes or control characters",
        r"\\(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2})|(?:%[0-9A-F]{2}){2}|%20|[\x00-\x08\x0e-\x1f]",
        odd=True,
    ),
    "html": Form("with HTML or XML markup", r"</[a-zA-Z][^<>]*>|<[a-zA-Z][^<>@]*>|&(?:[a-z]{2,6}|#x?[0-9a-f]+);", True),
    "markdown": Form("with Markdown", r"```|\*\*[^*\s][^*]*\*\*|(?m:^#{1,6} )|\]\(https?:", odd=True),
    "json": Form("that look like JSON", r"""^\s*(?:\{\s*["'}]|\[\s*["'{\[\]])""", odd=True),
    "no_letters": Form("with no letters", r"^\P{L}*$", odd=True),
    "upper_case": Form("all in upper case", r"^[^\p{Ll}\p{Lo}]*\p{Lu}{2}[^\p{Ll}\p{Lo}]*$", odd=True),
    "lower_case": Form("all in lower case", r"^[^\p{Lu}\p{Lo}]*\p{Ll}[^\p{Lu}\p{Lo}]*$"),
    "latin": Form("with Latin letters", "[a-zA-Z]"),
    "accented": _script("accented", r"\p{Latin}--a-zA-Z"),
    "cyrillic": _script("Cyrillic"),
    "greek": _script("Greek"),
    "arabic": _script("Arabic"),
    "hebrew": _script("Hebrew"),
    "devanagari": _script("Devanagari"),
    "thai": _script("Thai"),
    "kana": _script("Japanese", r"\p{Hiragana}\p{Katakana}"),
    "hangul": _script("Korean", r"\p{Hangul}"),
    "han": Form("with Chinese characters", r"\p{Han}", foreign=True),
    "lost_letters": Form("with question marks in place of letters", r"\?{3,} \?{2}|[a-z]\?+[a-z]+(?: |$)|\?{5}"),
    "ellipsis": Form("that end in an ellipsis", r"(?:\.\.\.|…)\s*$"),
    "finished": Form("that end as a sentence does", r"""\p{Sentence_Terminal}[\s"'\p{Pe}\p{Pf}]*$"""),
}
BITS = 1 << np.arange(len(FORMS))


_PLAIN = [name for name, form in FORMS.items() if not form.foreign]
# Most texts that are not plain ASCII have only accents or symbols. One search shows that they have none of these.
_RARE = [name for name, form in FORMS.items() if form.foreign and name != "accented"]
_ANY_RARE = "|".join(FORMS[name].pattern for name in _RARE)


def forms_of(texts: pl.Series) -> np.ndarray:
    bits = _bits_of(texts, _PLAIN)
    if len(foreign := (texts.str.len_bytes() > texts.str.len_chars()).arg_true()):
        bits[foreign] |= _bits_of(texts[foreign], ["accented"])
        if len(rare := foreign.filter(texts[foreign].str.contains(_ANY_RARE))):
            bits[rare] |= _bits_of(texts[rare], _RARE)
    return bits


def _bits_of(texts: pl.Series, names: list[str]) -> np.ndarray:
    terms = [
        pl.first().str.contains(form.pattern).cast(pl.UInt32).alias(name) * (1 << place)
        for place, (name, form) in enumerate(FORMS.items())
        if name in names
    ]
    return texts.to_frame().select(pl.sum_horizontal(terms)).to_series().to_numpy().astype(np.uint32)


def form_counts(bits: np.ndarray) -> np.ndarray:
    """How many of the texts have each form."""
    distinct, counts = np.unique(bits, return_counts=True)
    return counts @ (distinct[:, None] & BITS > 0)  # type: ignore[no-any-return]
