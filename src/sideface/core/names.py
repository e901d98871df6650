"""People's names."""

from __future__ import annotations

import hashlib
import re
import unicodedata

from sideface.core.errors import UsageError

MAX_NAME = 255
COHORT_SIZE = 256
"""How many people stand for a whole gallery."""

_BLANKS = re.compile("[\u034f\u115f\u1160\u2800\ufe00-\ufe0f]")  # letters and marks with no ink


def clean_name(name: str, *, visible: bool = False) -> str:
    """The one spelling under which a name is stored, whichever Unicode form it came in. A new
    one must be `visible`."""
    if not isinstance(name, str):
        raise UsageError(f"a person's name is text, not {type(name).__name__}")
    if re.search("[\0\ud800-\udfff]", name):
        raise UsageError(f"the name {name!r} is not valid text; rename the file, or give a name")
    name = unicodedata.normalize("NFC", name).replace("\u00a0", " ").strip()
    if not 0 < len(name) <= MAX_NAME:
        raise UsageError(f"a person's name must have 1 to {MAX_NAME} characters")
    if visible and spelling_key(name) == spelling_key(""):
        raise UsageError("a person's name must have a character that can be seen")
    return name


def spelling_key(name: str) -> int:
    """Equal for names that differ only in letter case, spacing or the form of an apostrophe."""
    plain = re.sub("[’ʼ`´]", "'", unicodedata.normalize("NFKC", name).casefold())
    return cohort_key(
        "".join(c for c in _BLANKS.sub("", plain) if unicodedata.category(c)[0] not in "CZ")
    )


def cohort_key(name: str) -> int:
    """A random-looking number that depends on neither the store nor the order of enrolment."""
    return int.from_bytes(
        hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=7).digest()
    )
