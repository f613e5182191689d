"""The shape of our routes. Each takes the user, the request's JSON, and any number in its path."""

from collections.abc import Callable
from typing import Any, NamedTuple

Body = dict[str, Any]
Answer = tuple[int, Any]  # The status, and what is sent as JSON.


class Route(NamedTuple):
    method: str
    pattern: str
    view: Callable[..., Answer]
