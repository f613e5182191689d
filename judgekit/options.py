"""The audit's options, declared once.

The keyword arguments of `judgekit.audit`, the flags of `judgekit audit` and the keys under
`[audit]` in study.toml are all made from the fields of `AuditOptions`. A new option is a new field.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, NamedTuple

from judgekit.errors import InputError, check_range, listed, quoted

if TYPE_CHECKING:
    from judgekit.ratings import Scale

# Ends the name of a method that compressed while the trace was being written.
END_TO_END = "+e2e"
DEFAULT_CONTROLS = ("no_think",)
MAX_CUTOFFS = 20
MAX_CRITERION = 200  # Characters. The report quotes it within sentences.

# The groups of flags in `judgekit audit --help`.
COMMON, METHODS, CLAIMS, WORDING, EVIDENCE = (
    "Most audits need only these",
    "Which methods are compared",
    "Estimates and claims",
    "The report's words",
    "Further evidence",
)


class Declared(NamedTuple):
    """What the function, the command and the config need to know about an option.

    Attributes:
        kind: The type of its value, or of each item if it is a list.
        help: One or two sentences for users.
        group: Where `--help` lists it.
        allowed: The least and the greatest number, or the words that it may be.
        item: If it is a list, the name of the flag that gives one item.
        default_in_words: For a default that depends on the data.
        example: For study.toml, if the default makes no example.
        in_config: Whether it is a key under `[audit]`.
    """

    kind: type
    help: str
    group: str
    allowed: tuple[Any, ...] = ()
    item: str = ""
    default_in_words: str = ""
    example: Any = None
    in_config: bool = True


def _option(default: Any, kind: type, help: str, group: str, **more: Any) -> Any:
    return field(default=default, metadata={"declared": Declared(kind, help, group, **more)})


@dataclass(frozen=True, kw_only=True)
class AuditOptions:
    """Everything besides the tables that determines an audit. Making one checks it.

    Afterwards `baseline` is empty if there is none, `controls` is never None, and lists are tuples.
    """

    baseline: str = _option(
        None,
        str,
        "The method with which the others are compared. Without one, they are only ranked.",
        COMMON,
        in_config=False,
    )
    scale: str = _option(
        "binary",
        str,
        "What judges and people give: binary verdicts, grades such as 1-5, or pairwise choices.",
        COMMON,
        in_config=False,  # A study's rubric says so.
    )
    seed: int = _option(
        0,
        int,
        "The seed of draws, and of the intervals of agreement.",
        CLAIMS,
        allowed=(0, 2**63 - 1),
    )
    controls: tuple[str, ...] = _option(
        None,
        str,
        "Methods that are compared with the baseline, but not pooled with the others.",
        METHODS,
        item="control",
        default_in_words="no_think",
        example=list(DEFAULT_CONTROLS),
    )
    length_bins: int = _option(3, int, "How many length bins to show.", WORDING, allowed=(2, 20))
    threshold: float = _option(
        0.2,
        float,
        "The share by which correction must change a gap, for it to be over- or understated.",
        CLAIMS,
        allowed=(0, 1),
    )
    margin: float | None = _option(
        None,
        float,
        "A claim is answered no if its difference is shown to be below this share of the scale.",
        CLAIMS,
        allowed=(0, 1),
        default_in_words="0.1 for the three main questions, and 0.05 for the other claims",
        example=0.1,
    )
    annotator_error: float = _option(
        0.05,
        float,
        "The share of labels that is taken to be wrong, unless double labels measure it.",
        CLAIMS,
        allowed=(0, 0.49),
    )
    replacement_margin: float = _option(
        0.2,
        float,
        "The alt-test's allowance for a judge's lower cost: 0.2 against experts, 0.1 a crowd.",
        CLAIMS,
        allowed=(0, 0.5),
    )
    compressed: tuple[str, ...] | None = _option(
        None,
        str,
        "The methods that the headline pools.",
        METHODS,
        item="compressed",
        default_in_words="all but the baseline, the controls and those that end in +e2e",
        example=["snapkv@256"],
    )
    cutoffs: tuple[int, ...] = _option(
        (1, 3, 5, 10),
        int,
        "The values of k for recall@k and nDCG@k.",
        EVIDENCE,
        allowed=(1, 100_000),
        item="cutoff",
    )
    criterion: str = _option(
        "chain",
        str,
        "What a label is about: chain, faithfulness, or your own words, such as coherence.",
        WORDING,
        in_config=False,  # A study's rubric says so.
    )
    target: str = _option(
        "new_questions",
        str,
        "What rates and gaps speak of: new_questions like these, or these_outputs alone.",
        CLAIMS,
        allowed=("new_questions", "these_outputs"),
    )
    group_name: str | None = _option(
        None,
        str,
        "The report's word for the pooled methods.",
        WORDING,
        default_in_words="compressed if their names show that, and otherwise other",
        example="distilled",
    )
    baseline_name: str | None = _option(
        None, str, "What the report calls the baseline.", WORDING, example="Full-KV"
    )
    labels_chosen: str | None = _option(
        None,
        str,
        "How labels without a design were chosen: random, by_verdict or by_label.",
        CLAIMS,
        allowed=("random", "by_verdict", "by_label"),
        default_in_words="they are tested for being random",
        example="random",
    )

    def __post_init__(self) -> None:
        from judgekit.ratings import Scale  # The command line starts without numpy.

        cutoffs = self.cutoffs
        if not isinstance(cutoffs, Collection) or not 0 < len(cutoffs) <= MAX_CUTOFFS:
            raise InputError(
                f"cutoffs must list 1 to {MAX_CUTOFFS} numbers, not {quoted(cutoffs)}."
            )
        checked = {name: _checked(name, getattr(self, name)) for name in DECLARED}
        checked["baseline"] = "" if self.baseline is None else names_of([self.baseline])[0]
        checked["cutoffs"] = tuple(sorted(checked["cutoffs"]))
        checked["scale"] = Scale.named(self.scale).name
        checked["criterion"] = " ".join(str(self.criterion or "").split())
        if not 0 < len(checked["criterion"]) <= MAX_CRITERION:
            raise InputError(
                f"criterion must be a few words, such as coherence, not {quoted(self.criterion)}."
            )
        if checked["labels_chosen"] == "by_label" and checked["scale"] != "binary":
            raise InputError(
                "Labels that were chosen by their own value can be corrected only on the binary "
                "scale. Have a random sample labelled."
            )
        pooled = checked["compressed"]
        if pooled is not None:
            _check_pool(pooled, checked["baseline"], checked["controls"] or ())
        if self.controls is None:
            checked["controls"] = tuple(x for x in DEFAULT_CONTROLS if x not in (pooled or ()))
        for name, value in checked.items():
            object.__setattr__(self, name, value)  # The class is frozen to everyone else.

    @property
    def rating_scale(self) -> "Scale":
        """The scale that `scale` names, with the criterion's own words for binary levels."""
        from judgekit.ratings import Scale

        if (self.scale, self.criterion) == ("binary", "faithfulness"):
            return Scale.of("binary", "unsupported", "supported")
        return Scale.named(self.scale)

    @property
    def main_margin(self) -> float:
        """For `gap_exists`, `rate_off` and `gap_off`."""
        return 0.1 if self.margin is None else self.margin

    @property
    def narrow_margin(self) -> float:
        """For the two claims of strictness, and the gap at equal length."""
        return 0.05 if self.margin is None else self.margin

    def pools(self, method: str) -> bool:
        """Whether `(compressed)` holds this method."""
        if not self.baseline:
            return False
        if self.compressed is not None:
            return method in self.compressed
        return method not in (self.baseline, *self.controls) and not method.endswith(END_TO_END)


DECLARED: dict[str, Declared] = {one.name: one.metadata["declared"] for one in fields(AuditOptions)}
DEFAULTS = {one.name: one.default for one in fields(AuditOptions)}


def _checked(name: str, value: Any) -> Any:
    declared = DECLARED[name]
    if value is None and DEFAULTS[name] is None:
        return None
    if not declared.item:
        return _checked_item(name, value, declared)
    if declared.kind is str:
        return tuple(dict.fromkeys(names_of(value)))
    return tuple(dict.fromkeys(_checked_item(f"A {declared.item}", x, declared) for x in value))


def _checked_item(subject: str, value: Any, declared: Declared) -> Any:
    if declared.kind is not str:
        check_range(subject, value, Integral if declared.kind is int else Real, *declared.allowed)
        return declared.kind(value)
    if declared.allowed and value not in declared.allowed:
        raise InputError(
            f"{subject} must be one of {listed(declared.allowed)}, not {quoted(value)}."
        )
    return value


def _check_pool(pooled: tuple[str, ...], baseline: str, controls: tuple[str, ...]) -> None:
    if not baseline:
        raise InputError("compressed needs a baseline to be compared with.")
    if not pooled:
        raise InputError("compressed must name a method. Leave it out to pool all of them.")
    if both := sorted({baseline, *controls} & set(pooled)):
        raise InputError(f"compressed cannot hold the baseline or a control: {listed(both)}.")


def names_of(names: Collection[str]) -> tuple[str, ...]:
    """Names in the form that the readers give them. One string is one name."""
    import pandas as pd  # The command line starts without it.

    from judgekit.cells import as_key

    return tuple(as_key(pd.Series([names] if isinstance(names, str) else list(names))))
