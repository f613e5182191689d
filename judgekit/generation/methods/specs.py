"""From what study.toml says of a method to the method: its name, options, module and scores.

`parse_method` resolves a name to a `MethodSpec`, which is plain data, and `build_method` makes the
method from that on the machine that runs it. Neither imports torch for judgekit's own methods.
"""

import json
import math
import re
import sys
import tokenize
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from types import ModuleType
from typing import Any

from pydantic import ValidationError

from judgekit.errors import InputError, did_you_mean, listed, quoted
from judgekit.files.opening import UserFile
from judgekit.generation.methods import FAMILIES, Eviction, Method, Quantization, presses
from judgekit.hashing import digest
from judgekit.options import END_TO_END

_HEAD_SCORE_FORMS = (
    'Give a list of scores for each layer, or HeadKV\'s own form: {"0-0": [0.1, 0.2], ...}, '
    "by layer and head."
)


@dataclass(frozen=True)
class MethodSpec:
    """A method with every setting that decides its output. `settings` go into content keys."""

    name: str
    family: str
    budget: int | None = None
    bits: int | None = None
    end_to_end: bool = False
    settings: dict[str, Any] = field(default_factory=dict, hash=False)
    source: str | None = field(default=None, repr=False)  # Of a user's module, for workers.

    @property
    def needs_head_scores(self) -> bool:
        return self.family == "headkv"


def parse_method(
    name: str, options: Mapping[str, Any] | None = None, folder: Path | None = None
) -> MethodSpec:
    """Resolve a name and its options. A user's module is looked for in `folder` first.

    >>> parse_method("streaming_llm@256").settings
    {'budget': 256, 'sinks': 4}
    """
    options = dict(options or {})
    end_to_end = name.endswith(END_TO_END)
    family, at, size = name.removesuffix(END_TO_END).partition("@")
    if "class" in options:
        return _users_spec(name, family, size, end_to_end, options, folder)
    if presses.is_press(family):
        return _press_spec(name, family, size, end_to_end, options)
    if family not in FAMILIES:
        raise InputError(
            f"{quoted(name)} is not a method.{did_you_mean(family, FAMILIES)} The methods are "
            f"{listed(FAMILIES)}. One of your own needs `class` in its options."
        )
    kind = FAMILIES[family]
    if issubclass(kind, Eviction):
        sized = {"budget": _budget(name, family, size)}
    elif issubclass(kind, Quantization):
        sized = {"bits": _bits(name, family, size)}
    elif at:
        raise InputError(f"{quoted(name)}: {family} takes no budget. Write {quoted(family)}.")
    else:
        sized = {}
    method = _validated(name, kind, options, sized, end_to_end)
    is_periodic = end_to_end and issubclass(kind, Eviction)
    settings = method.model_dump(exclude=None if is_periodic else {"interval"})
    return MethodSpec(name, family, sized.get("budget"), sized.get("bits"), end_to_end, settings)


def build_method(spec: MethodSpec) -> Method:
    """Make the method. This runs a user's module, so an early call finds its faults early."""
    if spec.source is None and presses.is_press(spec.family):
        own = {key: spec.settings[key] for key in ("budget", "kvpress")}
        arguments = {key: value for key, value in spec.settings.items() if key not in own}
        press = presses.Press(press=spec.family, arguments=arguments, **own)
        press.load()
        return press
    if spec.source is None:
        return FAMILIES[spec.family].model_validate(spec.settings)
    kind = _load_class(spec.settings["class"], spec.source)
    is_sized_right = issubclass(kind, Eviction if spec.bits is None else Quantization)
    if not is_sized_right:
        raise InputError(
            f"{quoted(spec.name)}: an Eviction is named like '{spec.family}@256', and a "
            f"Quantization like '{spec.family}@4bit'."
        )
    sized = {key: spec.settings[key] for key in ("budget", "bits") if key in spec.settings}
    ours = {"class", "source_digest", *sized}
    options = {key: value for key, value in spec.settings.items() if key not in ours}
    return _validated(spec.name, kind, options, sized, spec.end_to_end)


def check_protocol(spec: MethodSpec, protocol: str) -> None:
    """Refuse a method that cannot run under the study's protocol."""
    if protocol == "rag" and (spec.end_to_end or spec.family == "no_think"):
        raise InputError(
            f"{quoted(spec.name)} needs a reasoning trace, and the rag protocol writes none."
        )


def _press_spec(name: str, family: str, size: str, end_to_end: bool, options: dict) -> MethodSpec:
    if end_to_end:
        raise InputError(f"{quoted(name)} has no end-to-end form: {presses.Press.replay_only}.")
    _refuse_size_options(name, options)
    budget = _budget(name, family, size)
    settings = options | {"budget": budget, "kvpress": presses.kvpress_version(name)}
    return MethodSpec(name, family, budget, settings=settings)


def _users_spec(
    name: str, family: str, size: str, end_to_end: bool, options: dict, folder: Path | None
) -> MethodSpec:
    if family in FAMILIES:
        raise InputError(f"{quoted(family)} is judgekit's own method. Give yours another name.")
    is_bits = size.endswith("bit")
    sized = (
        {"bits": _bits(name, family, size)} if is_bits else {"budget": _budget(name, family, size)}
    )
    _refuse_size_options(name, options)
    source, source_digest = _read_source(options["class"], folder)
    settings = sized | options | {"source_digest": source_digest}
    budget, bits = sized.get("budget"), sized.get("bits")
    return MethodSpec(name, family, budget, bits, end_to_end, settings, source)


def _budget(name: str, family: str, size: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,8}", size):
        raise InputError(
            f"{quoted(name)} needs a budget of at least one token, such as '{family}@256'."
        )
    return int(size)


def _bits(name: str, family: str, size: str) -> int:
    if size not in ("2bit", "3bit", "4bit", "8bit"):
        raise InputError(f"{quoted(name)} needs 2, 3, 4 or 8 bits, such as '{family}@4bit'.")
    return int(size[0])


def _refuse_size_options(name: str, options: dict) -> None:
    for key in options.keys() & {"budget", "bits"}:
        raise InputError(f"{quoted(name)}: `{key}` goes in the name, after @, not in the options.")


def _validated(
    name: str, kind: type[Method], options: dict, sized: dict, end_to_end: bool
) -> Method:
    """Construct the method, and turn pydantic's errors into messages about its options."""
    if end_to_end and kind.replay_only:
        raise InputError(f"{quoted(name)} has no end-to-end form: {kind.replay_only}.")
    _refuse_size_options(name, options)
    known = [key for key in kind.model_fields if key not in sized]
    for key in options:
        if key not in known:
            choice = f"Its options are {listed(known)}." if known else "It has none."
            raise InputError(
                f"{quoted(name)} has no option {quoted(key)}.{did_you_mean(key, known)} {choice}"
            )
    try:
        return kind.model_validate(options | sized)
    except ValidationError as error:
        fault = error.errors()[0]
        key = "".join(f"{part}: " for part in fault["loc"][:1])
        message = fault["msg"].removeprefix("Value error, ")
        raise InputError(f"{quoted(name)}: {key}{message}.") from None


def _read_source(reference: object, folder: Path | None) -> tuple[str, str]:
    """The text of the module in "module:Class", and its digest. The module is not run."""
    if not (isinstance(reference, str) and re.fullmatch(r"\w+(\.\w+)*:\w+", reference)):
        raise InputError(f"`class` should look like 'my_module:MyMethod', not {quoted(reference)}.")
    path = _find_module(reference.partition(":")[0].removesuffix(".py"), folder or Path.cwd())
    try:
        with tokenize.open(path) as file:  # Honours a BOM or a coding line, and unifies line ends.
            source = file.read()
    except (OSError, SyntaxError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot read {path} as Python source: {error}.") from None
    return source, digest(source)


def _load_class(reference: str, source: str) -> type[Method]:
    """The user's class, from the source that travelled with its `MethodSpec`."""
    module_name, _, class_name = reference.partition(":")
    names = vars(_run_module(module_name, source))
    if class_name not in names:
        raise InputError(
            f"{quoted(module_name)} has no {quoted(class_name)}.{did_you_mean(class_name, names)}"
        )
    kind = names[class_name]
    if not (isinstance(kind, type) and issubclass(kind, Eviction | Quantization)):
        raise InputError(
            f"{quoted(reference)} should derive from Eviction or Quantization, which are in "
            "judgekit.generation.methods."
        )
    return kind


def _find_module(module_name: str, folder: Path) -> Path:
    *packages, last = module_name.split(".")
    beside = folder.joinpath(*packages, f"{last}.py")
    if beside.is_file():
        return beside
    try:
        spec = PathFinder.find_spec(last, [str(beside.parent)]) or find_spec(module_name)
    except (ImportError, ValueError):
        spec = None
    if spec is None or spec.origin is None:
        raise InputError(f"Cannot find the module {quoted(module_name)} in {folder} or installed.")
    return Path(spec.origin)


@cache
def _run_module(module_name: str, source: str) -> ModuleType:
    # Its own name in sys.modules, where pydantic looks up annotations, shadows no real module.
    module = ModuleType(f"judgekit_method_{digest(source)}")
    module.__package__ = module_name.rpartition(".")[0]
    sys.modules[module.__name__] = module
    try:
        exec(compile(source, module_name, "exec"), vars(module))
    except Exception as error:
        raise InputError(
            f"Loading the module {quoted(module_name)} failed: {type(error).__name__}: {error}"
        ) from error
    return module


def read_head_scores(path: str | Path) -> list[list[float]]:
    """Read a user's HeadKV scores, as [layers][heads]. Several for one head are averaged."""
    path = Path(path)
    text = UserFile(path).whole_text()
    try:
        data = json.loads(text, object_pairs_hook=tuple)  # A dict would hide a repeated key.
    except json.JSONDecodeError as error:
        fault = f"{path}, line {error.lineno}: not JSON ({error.msg})."
        raise InputError(f"{fault} {_HEAD_SCORE_FORMS}") from None
    cells = _scores_by_head(data, path)
    layers, heads = (1 + max(place[axis] for place in cells) for axis in (0, 1))

    def score_of(layer: int, head: int) -> float:
        return _mean_score(cells.get((layer, head)), f"{path}, layer {layer}, head {head}")

    scores = [[score_of(layer, head) for head in range(heads)] for layer in range(layers)]
    if len({score for layer in scores for score in layer}) == 1:
        raise InputError(f"{path}: every head has the same score, which would make headkv snapkv.")
    return scores


def _scores_by_head(data: object, path: Path) -> dict[tuple[int, int], object]:
    cells: dict[tuple[int, int], object] = {}
    if isinstance(data, tuple):
        for key, value in data:
            if not (place := re.fullmatch(r"\s*([0-9]{1,4})-([0-9]{1,4})\s*", key)):
                raise InputError(
                    f"{path}: {quoted(key)} is not a layer and a head. {_HEAD_SCORE_FORMS}"
                )
            layer, head = map(int, place.groups())
            if (layer, head) in cells:
                raise InputError(f"{path}: {quoted(key)} is given twice.")
            cells[layer, head] = value
    elif isinstance(data, list) and all(isinstance(row, list) for row in data):
        cells = {(i, j): x for i, row in enumerate(data) for j, x in enumerate(row or [None])}
    if not cells:
        raise InputError(f"{path} holds no head scores. {_HEAD_SCORE_FORMS}")
    return cells


def _mean_score(value: object, where: str) -> float:
    if value is None or value == []:
        raise InputError(f"{where}: the score is missing.")
    repeats: list = value if isinstance(value, list) else [value]
    for score in repeats:
        if type(score) not in (int, float) or not 0 <= score < math.inf:
            raise InputError(f"{where}: {quoted(json.dumps(score))} is not a number of 0 or more.")
    return fmean(repeats)
