"""Recognising text that is secret or points to one person, and what stands in for it. See docs/privacy.md."""

import re
from collections.abc import Iterable
from contextlib import suppress
from hashlib import blake2b
from ipaddress import ip_address
from itertools import repeat

import numpy as np

# Every form below holds one of these marks or runs of digits, and few other labels do. The runs are a long one, an
# address's four groups, a British id's and an account's. Apart, each pattern can skip to its first character.
_SUSPECT_MARKS = re.compile(r"@|%40|:[\da-fA-F]*:")
_SUSPECT_DIGITS = re.compile(
    r"\d(?<!\d\d)(?:[\d ()./-]{8}|\d*\.\d+\.\d+\.\d|[\d ]{5,8}[A-D]|\d ?[A-Za-z\d]{4}[\d ]{7})"
)
# Neither those patterns nor the secrets' tell these digits apart.
_LIKE_DIGITS = bytes.maketrans(b"1235678", b"9999999")
_FORMS = {
    "email": r"(?<![^\s@])[^\s@]+(?:@|%40)(?!\dx\.)(?:[\w-]{1,63}\.){1,8}[^\W\d_]{2,}",
    "account": r"\b[A-Za-z]{2}\d\d ?[A-Za-z\d]{4}(?: ?\d){7}(?: ?[A-Z\d]){0,19}\b",
    "card": r"(?<![\d-])\d{4}[ -]\d{4,6}[ -]\d{4,5}(?:[ -]\d{1,4}){0,2}(?!\d)",
    "id": r"\b(?:\d{3}[ -]\d\d[ -]\d{4}|\d{3}\.\d{3}\.\d{3}-\d\d|[A-Z]{2}(?: ?\d\d){3} ?[A-D])\b",
    "phone": (
        r"(?<!\w)\+\d(?:[ ().-]{0,2}\d){8,14}(?!\d)"
        r"|(?<!\d)\(?\d{3}(?:\) ?|[ .-])\d{3}[ .-]\d{4}(?!\d)"
        r"|(?<![\w./:-])(?!\d\d[./-]\d\d[./-]\d{4}\b|\d+\b(?![ ()./-]{1,2}\d))\(?0\d(?:[ ()./-]{0,2}\d){8,11}(?!\d)"
    ),
    "ip": r"(?<![\w.])(?:\d{1,3}\.){3}\d{1,3}(?!\w|\.\d)|(?<![\w:])[\da-fA-F]{4}(?::[\da-fA-F]{0,4}){2,7}(?![\w:])",
    # It could be any of those, or a product's code. A time such as 20240131120000 is neither.
    "number": r"(?<![^\W_])(?<!\d\.)(?!(?:19|20)\d\d[01]\d[0-3]\d(?:\d\d){1,3}\b)\d{9,}(?![^\W_]|\.\d)",
}
_PERSONAL = re.compile("|".join(f"(?P<{form}>{pattern})" for form, pattern in _FORMS.items()))
CONCEALED = re.compile(rf"\[(?:{'|'.join(_FORMS)}|secret) [\da-f]{{5}}\]")
_HASH = re.compile(r"\[[a-z]+ [\da-f]{5,12}\]")
DECIMAL = re.compile(r"[+-]?\d+\.\d+(?:e[+-]?\d+)?")
# Each form of secret, under the words of which it holds one in lower case. Those are far quicker to look for.
_SECRET_FORMS = {
    "://": r"://[^\s/:@]{0,99}:(?!\d+/)[^\s@]{1,200}@",
    "pass pwd": r"""(?i:pass(?:word|wd|phrase)|pwd)(?: ?= ?|["']: ?|: ?(?=\S{0,40}[\d!#$%&*@]))\S+""",
    "secret token key sig": (
        r"""(?i:secret|token|(?:api|access|account|private|secret)[ _-]?key|[?&](?:key|sig|signature))["']? ?[=:] ?"""
        r"""["']?(?:(?=[^\s&]{0,40}\d)[^\s&]{6,}|[A-Za-z]{16,})|-----BEGIN [A-Z ]{0,20}PRIVATE KEY[\s\S]*"""
    ),
    "bearer basic": r"\b(?i:bearer) [\w.~+/=-]{16,}|\bBasic (?=\w{0,40}[a-z\d][A-Z]{2})[A-Za-z\d+/=]{12,}",
    "eyj": r"\beyJ[\w-]{10,}\.[\w.-]+",
    "k_live_ k_test_ whsec_": r"(?<![^\W_])(?:[sr]k_(?:live|test)|whsec)_\w{8,}",
    "sk- glpat- xox": r"\b(?:sk|glpat|xox[a-z])-(?=[\w-]{0,80}(?:[a-z][A-Z]\w{0,9}\d|[^\W_]{20}))[\w-]{20,}",
    "ghp_ gho_ ghs_ ghu_ github_pat_ hf_ npm_": r"\b(?:gh[posu]|github_pat|hf|npm)_[^\W_]{20}\w*",
    "akia aiza": r"\b(?:AKIA[A-Z\d]{16}\b|AIza[\w-]{35})",
}
_SECRETS = [(hint, re.compile(f"(?P<secret>{form})")) for key, form in _SECRET_FORMS.items() for hint in key.split()]
_SHORTEST_SECRET = 8
# A metric and its field, such as recall@10.mean, which passes for an email address.
_AT_RANK = re.compile(r"@(?:\d{1,4}|[kKnN])\.")
# Where a script that sets no space beside a number or a Latin word meets one: from Thai to Khmer, and Chinese,
# Japanese and Korean. Python's patterns cannot name scripts.
_CLOSE_SET = r"[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af]"
_SEAM = re.compile(rf"(?<={_CLOSE_SET})(?=[a-zA-Z\d+(])|(?<=[a-zA-Z\d])(?={_CLOSE_SET})")


def concealed(label: str) -> str:
    """The label itself, unless it is personal or secret. Then it is a hash so short that many values share it."""
    found = recognised(label)
    if not found:
        return label
    # Even a short hash would help to guess a password, so only its shape is hashed.
    hashed = shape_of(label) if found.lastgroup == "secret" else label
    return f"[{found.lastgroup} {blake2b(hashed.encode()).hexdigest()[:5]}]"


def is_personal_name(name: str) -> bool:
    """Whether a column's name holds such a value. A host's address or a product's long code is a fair name."""
    found = recognised(_AT_RANK.sub(" ", name))
    if found and found.lastgroup == "number":
        return len(found[0]) <= 19 and bool(are_cards(np.array([int(found[0])], np.uint64))[0])
    return bool(found and found.lastgroup != "ip")


def shape_of(text: str) -> str:
    return "".join("9" if letter.isnumeric() else "a" if letter.isalpha() else letter for letter in text[:24])


def may_be_personal(labels: Iterable[str]) -> bool:
    """A quick look, which rules out nearly all columns. Labels that differ only in like digits are looked at once."""
    shapes = map(bytes.translate, map(str.encode, labels), repeat(_LIKE_DIGITS))
    text = b"\n".join(dict.fromkeys(shapes)).decode()
    return _is_suspect(text) or bool(_secret_in(text))


def recognised(label: str) -> re.Match[str] | None:
    """The part that is personal or secret. Its `lastgroup` names the form."""
    if _HASH.fullmatch(label) or DECIMAL.fullmatch(label):
        return None
    if (secret := _secret_in(label)) or not _is_suspect(label):
        return secret
    found = _PERSONAL.finditer(_set_apart(label))
    return next((one for one in found if one.lastgroup != "ip" or _is_address(one[0])), None)


def are_cards(numbers: np.ndarray) -> np.ndarray:
    """Of 14 to 19 digits, begun as a bank's are, and with Luhn's checksum."""
    total, first, length = (np.zeros(len(numbers), np.uint64) for _ in range(3))
    for place in range(19):
        rest = numbers // np.uint64(10**place)
        digits = rest % 10 * (1 + place % 2)
        total, first, length = total + digits // 10 + digits % 10, np.where(rest, rest, first), length + (rest > 0)
    return (total % 10 == 0) & (first >= 2) & (first <= 6) & (length >= 14)  # type: ignore[no-any-return]


def _set_apart(text: str) -> str:
    """The patterns need a value to begin and end as a word does."""
    return text if text.isascii() else _SEAM.sub(" ", text)


def _is_suspect(text: str) -> bool:
    return bool(_SUSPECT_MARKS.search(text) or _SUSPECT_DIGITS.search(text))


def _secret_in(text: str) -> re.Match[str] | None:
    if len(text) < _SHORTEST_SECRET or text.isdigit():
        return None
    lowered = text.lower()
    hinted = (form for hint, form in _SECRETS if hint in lowered)
    return next(filter(None, (form.search(_set_apart(text)) for form in hinted)), None)


def _is_address(text: str) -> bool:
    """Versions such as 1.2.0.14 and 120.0.0.0 are not."""
    with suppress(ValueError):
        address = ip_address(text)
        return address.version == 6 or (max(address.packed) >= 32 and any(address.packed[2:]))
    return False
