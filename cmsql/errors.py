"""The error that bad input raises, and the wording that every door shares."""

from collections.abc import Iterable
from difflib import get_close_matches

LISTED_NAMES = 40


class CmsqlError(ValueError):
    """Bad input. The message names the cause and the mend."""


def unknown(kind: str, name: str, known: Iterable[str], *, see: str | None = None) -> CmsqlError:
    """Build the error for a name that does not exist: what was probably meant, and what does.

    `see` replaces the list of known names where that would be too long to read.
    """
    names = list(known)
    by_folded_name = {candidate.casefold(): candidate for candidate in names}
    close = get_close_matches(str(name).casefold(), by_folded_name, n=1)
    hint = f" Did you mean {by_folded_name[close[0]]!r}?" if close else ""
    more = ", ..." if len(names) > LISTED_NAMES else ""
    listing = f"Available: {', '.join(names[:LISTED_NAMES])}{more}."
    return CmsqlError(f"Unknown {kind} {name!r}.{hint} {see or listing}")
