"""Flags that several commands share."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Option, echo

from judgekit.errors import InputError, listed, quoted, warn
from judgekit.options import DECLARED, DEFAULTS

HERE = Path()

Repeated = list[str] | None

StudyFolder = Annotated[
    Path, Option("--study", help="The study's folder.", show_default="this one")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON in place of the summary.")]
Force = Annotated[
    bool,
    Option("--force", help="Also replace files that judgekit did not write, or that were changed."),
]
Names = Annotated[
    bool, Option("--names", help="Write the annotators' real names, and not pseudonyms.")
]
Encoding = Annotated[
    str | None,
    Option(help="The file's encoding, such as utf-8 or cp1251.", show_default="by content"),
]
Encodings = Annotated[
    Repeated,
    Option(
        "--encoding",
        metavar="[TABLE=]NAME",
        help="The encoding of the text files, or of one: human=cp1251. Repeatable.",
        show_default="by content",
    ),
]
Batch = Annotated[
    bool, Option("--batch", help="Use the providers' batches: half the price, within a day.")
]
MaxCost = Annotated[
    float | None, Option(metavar="DOLLARS", help="Spend at most this on judges in this run.")
]
Columns = Annotated[
    Repeated,
    Option(
        metavar="OURS=YOURS",
        help="Your name for a column: id=uid, or for one table human.label=grade. Repeatable.",
    ),
]
Labels = Annotated[
    Repeated,
    Option(
        metavar="WORD=MEANING",
        help="What a label word means: a level such as valid, or blank. Repeatable.",
    ),
]
Invert = Annotated[
    Repeated, Option(metavar="JUDGE", help="A judge whose 1 means invalid. Repeatable.")
]
JudgeColumns = Annotated[
    Repeated, Option(metavar="COLUMN", help="A column that holds one judge's verdicts. Repeatable.")
]
HumanColumns = Annotated[
    Repeated,
    Option(metavar="COLUMN", help="A column that holds one annotator's labels. Repeatable."),
]
Cut = Annotated[
    Repeated,
    Option(
        metavar="JUDGE=SCORE", help="For a judge's scores, the least that is valid. Repeatable."
    ),
]
Swapped = Annotated[
    Repeated,
    Option(
        metavar="JUDGE=COLUMN",
        help="For pairs, the column of a judge's verdicts when b was shown first. Repeatable.",
    ),
]
Target = Annotated[
    str | None, Option(help=DECLARED["target"].help, show_default=DEFAULTS["target"])
]


def say_with_folder(advice: object, study: Path) -> None:
    """Print advice whose commands act on the current folder, and say so if the study is not it."""
    echo(advice)
    if study.resolve() != HERE.resolve():
        echo(f"Run commands in the study's folder, or add --study {shlex.quote(str(study))}")


def warn_of_unused(reason: str, **flags: object) -> None:
    """Warn of those flags that were given. Each keyword is a flag's name, with its value."""
    warn(
        f"--{name.replace('_', '-')} has no effect {reason}."
        for name, value in flags.items()
        if value is not None and value is not False
    )


def reading_options(
    judge_column: Repeated,
    human_column: Repeated,
    cut: Repeated,
    column: Repeated,
    label: Repeated,
    invert: Repeated,
    swapped: Repeated,
    encoding: Repeated,
) -> dict[str, Any]:
    """The flags that say how to read files, as the arguments of `judgekit.audit` and `sample`."""
    is_for_all = encoding and len(encoding) == 1 and "=" not in encoding[0]
    return {
        "judge_columns": judge_column,
        "human_columns": human_column,
        "cuts": cuts_of(cut),
        "columns": pairs("--column", column),
        "labels": pairs("--label", label),
        "invert": invert,
        "swapped": pairs("--swapped", swapped),
        "encoding": encoding[0] if encoding and is_for_all else pairs("--encoding", encoding),
    }


def cuts_of(given: Repeated) -> dict[str, float] | float | None:
    """The values of --cut by judge. One number with no name is for every judge with scores."""
    is_for_all = given and len(given) == 1 and "=" not in given[0]
    texts = {"": given[0]} if given and is_for_all else pairs("--cut", given)
    try:
        cuts = {judge: float(text) for judge, text in texts.items()}
    except ValueError:
        raise InputError(
            f"--cut takes a number, as in gpt=0.5, not {listed(given or ())}."
        ) from None
    return cuts.get("", cuts or None)


def pairs(flag: str, given: Repeated) -> dict[str, str]:
    """The values of a flag that repeats, each of the form KEY=VALUE."""
    found: dict[str, str] = {}
    for item in given or ():
        # A judge's name and a label word may hold an = of their own. What they are given cannot.
        parts = item.rpartition("=") if flag in ("--cut", "--label") else item.partition("=")
        key, equals, value = (part.strip() for part in parts)
        if not (key and equals):
            raise InputError(f"{flag} takes two names joined by =, not {quoted(item)}.")
        if found.setdefault(key, value) != value:
            raise InputError(f"{flag} gives {quoted(key)} two different meanings.")
    return found
