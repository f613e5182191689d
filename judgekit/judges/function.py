"""A user's own Python function as a judge."""

import inspect
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from runpy import run_path
from types import FunctionType, MethodType
from typing import Any

from judgekit.errors import quoted
from judgekit.judges.levels import level_named
from judgekit.judges.reading import ReplyReader, RewriteReader, read_value
from judgekit.judges.records import Case, JudgeReply, JudgeStoppedError
from judgekit.ratings import Scale

Function = Callable[[Case], Any]


def find_function(name: str, folder: Path, file: Path | None) -> Function:
    """Load the function that study.toml names.

    Args:
        name: It has the form `module:function`.
        folder: The study's folder, from which the module may import others.
        file: The module's file, if it lies beside study.toml.
    """
    module, _, attribute = name.partition(":")
    sys.path.insert(0, place := str(folder.resolve()))
    try:
        # The file is run afresh, since its present text is what names the set of verdicts.
        names = run_path(str(file), run_name=module) if file else vars(import_module(module))
        function = names[attribute]
    except (Exception, SystemExit) as error:  # The user's module may raise anything.
        raise JudgeStoppedError(
            f"{quoted(name)} cannot be loaded as module:function ({type(error).__name__}: {error})."
        ) from None
    finally:
        sys.path.remove(place)
    if not callable(function):
        raise JudgeStoppedError(f"{quoted(name)} is not a function.")
    return function


def identity_of(value: Any, depth: int = 4) -> Any:
    """Describe a function for its content key: its code, and the plain values bound to it.

    Globals and lists are not followed, and other values only to the given depth.
    """
    if value is None or isinstance(value, str | int | float):
        return value
    parts: list[Any] = []
    if isinstance(value, tuple):
        parts = list(value)
    elif isinstance(value, partial):
        parts = [value.func, value.args, *value.keywords.items()]
    elif isinstance(value, MethodType):
        parts = [value.__func__, value.__self__]
    elif isinstance(value, FunctionType):
        bound = {**inspect.getclosurevars(value).nonlocals, **(value.__kwdefaults__ or {})}
        parts = [_code_of(value), value.__defaults__, *bound.items()]
    elif hasattr(value, "__dict__"):
        parts = [type(value).__call__, *vars(value).items()]
    name = getattr(value, "__qualname__", type(value).__qualname__)
    return [str(name), *(identity_of(part, depth - 1) for part in parts if depth)]


def _code_of(function: FunctionType) -> str:
    try:
        return inspect.getsource(function)
    except OSError:  # Typed at a prompt.
        code = function.__code__
        constants = [value for value in code.co_consts if not inspect.iscode(value)]
        return repr((code.co_code, code.co_names, constants))


def ask_function(function: Function, reader: ReplyReader, case: Case) -> JudgeReply:
    """Call a function, which returns its rating, a dict of fields, or the text of a reply."""
    try:
        answer = function(case)
    except (Exception, SystemExit) as error:
        return JudgeReply("error", f"{type(error).__name__}: {error}")
    scale = Scale.named(case.scale)
    is_a_level = not scale.is_binary and level_named(str(answer), scale) is not None
    if isinstance(answer, str) and not is_a_level:
        return reader.read(answer, case.failures)
    if isinstance(reader, RewriteReader):
        return JudgeReply("error", f"The function returned {type(answer).__name__}, not a text.")
    return read_value(answer, case.failures, scale)
