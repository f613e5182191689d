"""What every table of study.toml has in common."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict


class Section(BaseModel):
    """A validator that raises ValueError gets the file and the key put before its message."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


def _is_a_variable(name: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]{0,63}", name):
        raise ValueError("must be the name of an environment variable in capitals, not its value")
    return name


def _holds_no_secret(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_whole = False
    if not is_whole or not url.isprintable() or " " in url:
        raise ValueError("must be an address such as http://127.0.0.1:8080 or https://example.org")
    if parts.username or parts.password or parts.query:
        raise ValueError("cannot hold a password or a query. Name the secret in api_key_env")
    return url.rstrip("/")


def _is_a_marker(pair: list[str]) -> list[str]:
    if len(pair) != 2 or not pair[1].strip() or pair[0] == pair[1]:
        raise ValueError('must say what opens a thought and what closes it, as ["<r>", "</r>"]')
    return pair


Marker = Annotated[list[str], AfterValidator(_is_a_marker)]
VariableName = Annotated[str, AfterValidator(_is_a_variable)]
Address = Annotated[str, AfterValidator(_holds_no_secret)]
