"""Is your LLM judge biased, and what is the real number?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from judgekit.errors import InputError, InputWarning

if TYPE_CHECKING:
    from judgekit.api import audit, sample
    from judgekit.report.result import AuditResult
    from judgekit.study.study import Study

__all__ = ["AuditResult", "InputError", "InputWarning", "Study", "audit", "sample"]

# Loaded on first use, so that the command line starts without pandas.
_HOMES = {
    "audit": "judgekit.api",
    "sample": "judgekit.api",
    "Study": "judgekit.study.study",
    "AuditResult": "judgekit.report.result",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'judgekit' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
