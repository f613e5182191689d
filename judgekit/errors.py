"""What judgekit raises when the mistake is the user's, and helpers that word it."""

import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec
from numbers import Integral

_EXTRAS = {
    "label": ("label_studio_sdk",),
    "generate": ("torch", "transformers", "accelerate"),
    "ray": ("ray",),
}


class InputError(ValueError):
    """A table or an option cannot be used. The message says where and why."""


class InputWarning(UserWarning):
    """The input was used, but may not mean what its author intended."""


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, InputWarning, stacklevel=3)


def require_extra(extra: str, purpose: str) -> None:
    if not all(map(find_spec, _EXTRAS[extra])):
        raise InputError(
            f"{purpose} needs judgekit's `{extra}` extra. In a clone of judgekit, run: "
            f'pip install ".[{extra}]"'
        )


def check_range(name: str, value: float, kind: type, least: float, most: float) -> None:
    if not (isinstance(value, kind) and least <= value <= most):
        noun = "a whole number" if kind is Integral else "a number"
        raise InputError(f"{name} must be {noun} from {least:,} to {most:,}, not {value!r}.")


def quoted(value: object, limit: int = 80) -> str:
    """Show a user's value on one line, with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= limit else text[:limit] + "...")


def listed(names: Iterable[object], limit: int = 15) -> str:
    """Join names for a message.

    >>> listed("abcd", limit=2)
    "'a', 'b' and 2 more"
    """
    shown = [quoted(name) for name in names]
    rest = f" and {len(shown) - limit:,} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + rest


def plural(number: int, noun: str) -> str:
    """A number with its noun."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests the nearest known name, or nothing."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    nearest = get_close_matches(name.lower(), by_lower, n=1)
    return f" Did you mean {quoted(by_lower[nearest[0]])}?" if nearest else ""
