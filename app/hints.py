"""Pieces of messages: a list of names, help with a mistyped one, and the text of warnings."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

from tinygraph.models.features.cells import name_key


def listed(items: Sequence[str], most: int = 40) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def noted(kind: str, items: Sequence[str], advice: str = "") -> list[str]:
    """One note for all the items of a kind, or no note if there are none."""
    return [f"{kind}: {listed(items)}. {advice}".rstrip()] if items else []


def did_you_mean(wanted: str, names: Sequence[str]) -> str:
    """A sentence that offers the closest name, or "" if none is close."""
    by_key = {name_key(name): name for name in names}
    close = get_close_matches(name_key(wanted), by_key, n=1)
    return f"Did you mean {by_key[close[0]]!r}?" if close else ""


def suggest(wanted: str, names: Sequence[str]) -> str:
    """The closest name, or else the names to choose from."""
    choices = listed([repr(name[:40]) for name in names], 30)
    return did_you_mean(wanted, names) or f"Choose from {choices}."


@contextmanager
def recording_warnings() -> Iterator[list[str]]:
    """Yield a list, which at the end holds each warning's text once."""
    texts: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield texts
    texts += dict.fromkeys(str(warning.message) for warning in caught)
