"""[audit], whose keys are those of `AuditOptions`."""

import json
from typing import Any

from pydantic import create_model

from judgekit.config.section import Section
from judgekit.options import DECLARED, DEFAULTS, Declared

_KEYS = {name: declared for name, declared in DECLARED.items() if declared.in_config}


def _type_of(declared: Declared) -> Any:
    kind: Any = declared.kind
    return (list[kind] if declared.item else kind) | None


# A key that is left out takes its default from `AuditOptions`, which also checks the values.
_FIELDS: dict[str, Any] = {name: (_type_of(declared), None) for name, declared in _KEYS.items()}
AuditConfig = create_model("AuditConfig", __base__=Section, **_FIELDS)

TEMPLATE = "[audit]\n" + "\n".join(
    f"# {declared.help}\n# {name} = {json.dumps(declared.example or DEFAULTS[name])}\n"
    for name, declared in _KEYS.items()
)
