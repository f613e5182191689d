"""How a file's headers map to a table's columns."""

import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

from judgekit.errors import InputError, did_you_mean, listed, quoted
from judgekit.records import INPUT_TABLES

WIDE = "labels at "  # Begins our name for each rater's column of a wide table.
_LONGEST_NAME = 1000  # Rows of text are tried as headers too.
_OTHER_NAMES = {
    "id": "uid uuid outputid",
    "question_id": "uniqueid sampleid exampleid customid problemid qid item idx index",
    "method": "system press compression condition variant generator model modelname llm",
    "question": "problem query userinput prompt input instruction",
    "output": "response completion modeloutput generation generatedtext prediction pred reply text",
    "reference_answer": "gtanswer groundtruthanswer groundtruth goldanswer gold reference target "
    "answer answers",
    "context": "contexts retrievedcontexts passages documents",
    "judge": "judgename judgemodel evaluator scorer",
    "annotator": "rater worker workerid user labeler labeller reviewer",
    "label": "verdict grade winner rating judgement judgment valid correct correctnesspred",
}
# The columns of a table of pairs, side by side, each with the name that it has once it is read.
PAIR_COLUMNS = {
    "method_a": "method",
    "method_b": "opponent",
    "output_a": "output",
    "output_b": "opponent_output",
    "length_a": "length",
    "length_b": "opponent_length",
}
# Chatbot Arena's names for these, and other usual ones, which need no --column.
_SYNONYMS = {
    f"{ours}_{side}": [name + side for name in names]
    for ours, names in {
        "method": ("model", "system"),
        "output": ("response", "answer", "conversation"),
    }.items()
    for side in "ab"
}
_OF_A_WHOLE_PAIR = (
    "model task question_id seed stratum first_wave question reference_answer context"
)
_BESIDE_RATERS = {"id", "kind", "role", "split", "failure", "note", "method_a", "method_b"}
_NOT_RATERS = {"", "unnamed:0", "note", "notes", "comment", "comments", "remark", "remarks"}


@dataclass(frozen=True)
class Schema:
    """The columns of one kind of table, and how to find them among a file's headers.

    Attributes:
        table: The kind of table, such as `outputs`.
        needed, optional: Our names for its columns.
        renames: From our name for a column to the user's.
        rater: In a table of ratings, the column that names the rater. Such a table may also be
            wide, with a column of labels for each rater.
        rater_columns: The raters' columns of a wide table, if the user named them.
        has_key: Whether every row must fill in the column `key`.
        needs_a_text: Whether a table of outputs must have their texts or their lengths.
    """

    table: str
    needed: tuple[str, ...]
    optional: tuple[str, ...]
    renames: Mapping[str, str] = field(default_factory=dict)
    rater: str | None = None
    rater_columns: Collection[str] = ()
    has_key: ClassVar[bool] = True
    needs_a_text: ClassVar[bool] = True

    @property
    def columns(self) -> tuple[str, ...]:
        return self.needed + self.optional

    @property
    def key(self) -> str:
        """The column that no row may leave blank."""
        return self.needed[0]

    @property
    def perfect_fit(self) -> int:
        """The `fit` of a header that has all the needed columns."""
        return 1 + len(self.rater_columns) if self.rater_columns else len(self.needed)

    def matches(self, header: Sequence[object]) -> dict[str, list[int]]:
        """The positions in `header` that could hold each of our columns."""
        spelled = [plain_name(cell) for cell in header]
        taken = {plain_name(theirs) for theirs in self.renames.values()}
        taken.update(map(plain_name, self.rater_columns))
        found = {}
        for column in self.columns:
            if self.rater_columns and column not in _BESIDE_RATERS:
                continue
            wanted = plain_name(self.renames.get(column, column))
            if column in self.renames and wanted not in spelled:
                wanted = plain_name(column)
            if wanted not in spelled:
                wanted = next((x for x in _SYNONYMS.get(column, ()) if x in spelled), wanted)
            if wanted in taken and wanted != plain_name(self.renames.get(column, "")):
                continue
            if positions := [at for at, name in enumerate(spelled) if name == wanted]:
                found[column] = positions
        return found

    def fit(self, header: Sequence[object]) -> int:
        """How many needed columns a row names, which tells a header from a title."""
        named = set(map(plain_name, self.rater_columns))
        raters = named.intersection(map(plain_name, header)) if named else ()
        return len(self.matches(header).keys() & set(self.needed)) + len(raters)

    def locate(self, header: Sequence[object], where: str) -> dict[str, int]:
        """The position of each column that is present. An error about the header names `where`."""
        found = self.matches(header)
        names = [str(cell) for cell in header if cell not in (None, "")]
        raters = self._raters(header, found)
        if self.rater_columns and "id" in found:
            raters = self._named_raters(header, where)
        # Scores may take the place of a judge's labels.
        present = {*found, "label"} if self.table == "verdicts" and "score" in found else found
        for column in () if raters else self.needed:
            if column not in present:
                wanted = self.renames.get(column, column)
                raise InputError(
                    f"{where}: no column {quoted(wanted)}. Found {listed(names) or 'none'}."
                    f"{did_you_mean(wanted, names)}{self.advice(column)}"
                    f"{self.likely_flags(names, found)}"
                )
        needs_a_text = self.needs_a_text and self.table == "outputs" and "output" in self.columns
        if needs_a_text and not {"output", "length"} & set(found):
            wanted = quoted(self.renames.get("output", "output"))
            raise InputError(
                f"{where}: needs a column {wanted}, or a 'length' with values. Found "
                f"{listed(names, 30) or 'none'}. To use one of another name, pass --column "
                f"output=NAME (in Python, columns=).{self.likely_flags(names, found)}"
            )
        for column, positions in found.items():
            if len(positions) > 1:
                raise InputError(
                    f"{where}: {listed(header[at] for at in positions)} could each be the "
                    f"column {quoted(column)}. Rename or remove all but one."
                )
        return {column: positions[0] for column, positions in found.items()} | raters

    def advice(self, column: str) -> str:
        """What the error for a missing column tells the user to do."""
        return (
            f" To use a column of another name, pass --column {self.table}.{column}=NAME "
            "(in Python, columns=)."
        )

    def likely_flags(self, names: Sequence[str], found: Collection[str]) -> str:
        """A hint at the --column flags that would map other tools' usual names to ours."""
        free = {plain_name(name): name for name in names}
        if "method" in self.columns and free.keys() & {"methoda", "modela", "outputa", "lengtha"}:
            return (
                " If this is a table of pairs, `audit` and `sample` read it with --scale pairwise "
                "(in Python, scale=). A study takes one output to a row, and pairs them itself."
            )
        flags = []
        for column in self.columns:
            others = [free[x] for x in _OTHER_NAMES.get(column, "").split() if x in free]
            if others and column not in found:
                flags.append(f"--column {column}={shlex.quote(others[0])}")
                del free[plain_name(others[0])]
        return f" This would probably do: {' '.join(flags)}" if flags else ""

    def _named_raters(self, header: Sequence[object], where: str) -> dict[str, int]:
        """The position of each rater's column that the user named."""
        spelled = [plain_name(cell) for cell in header]
        for name in self.rater_columns:
            if (count := spelled.count(plain_name(name))) != 1:
                names = [str(cell) for cell in header if cell not in (None, "")]
                hint = "" if count else did_you_mean(name, names)
                raise InputError(
                    f"{where}: {count or 'no'} columns are named {quoted(name)}, and one should "
                    f"hold that {self.rater}'s labels. Found {listed(names)}.{hint}"
                )
        positions = [spelled.index(plain_name(name)) for name in self.rater_columns]
        return {f"{WIDE}{at}": at for at in positions}

    def _raters(self, header: Sequence[object], found: Mapping[str, list[int]]) -> dict[str, int]:
        """The columns of labels, if the table is in wide form."""
        if not self.rater or "id" not in found or found.keys() - _BESIDE_RATERS:
            return {}
        taken = {at for positions in found.values() for at in positions}
        # A column named "grader" may well be a judge.
        others = {plain_name(name) for name in SCHEMAS[0].columns if name != "grader"} | _NOT_RATERS
        free = [at for at, name in enumerate(header) if at not in taken and name is not None]
        return {f"{WIDE}{at}": at for at in free if plain_name(header[at]) not in others}


SCHEMAS = [Schema(name, t.needed, t.optional, rater=t.rater) for name, t in INPUT_TABLES.items()]


def _for_pairs(schema: Schema) -> Schema:
    """A pair takes the place of an output, and a judge may have seen it in both orders."""
    if schema.table == "outputs":
        return Schema("outputs", ("id",), (*PAIR_COLUMNS, *_OF_A_WHOLE_PAIR.split()))
    sides = ("method_a", "method_b")  # They show whether a rating's a is the pair's a.
    if schema.table == "verdicts":
        return replace(schema, optional=(*schema.optional, *sides, "swapped"))
    if schema.table == "human":
        return replace(schema, optional=(*schema.optional, *sides))
    return schema


def plain_name(header: object) -> str:
    """A header without the differences that people do not mean.

    >>> plain_name(" Question ID") == plain_name("questionId") == plain_name("question_id")
    True
    """
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", str(header)[:_LONGEST_NAME]).casefold()


def schemas_with(
    columns: Mapping[str, str], are_pairs: bool = False, **rater_columns: Collection[str]
) -> dict[str, Schema]:
    """Apply `{"id": "uid"}` to every table, and `{"human.label": "grade"}` to one.

    The keywords name the raters of a wide table, as in `human=["anna", "ben"]`.
    """
    schemas = list(map(_for_pairs, SCHEMAS)) if are_pairs else SCHEMAS
    known = [key for schema in schemas for key in _keys_of(schema)]
    for key in columns:
        if key not in known:
            raise InputError(
                f"Cannot map the column {quoted(key)}: judgekit reads no such column."
                f"{did_you_mean(key, known)} Put judgekit's name first, as in id=uid."
            )
    found = {}
    for schema in schemas:
        renames = {ours: columns[key] for key, ours in _keys_of(schema).items() if key in columns}
        raters = tuple(dict.fromkeys(rater_columns.get(schema.table, ())))
        found[schema.table] = replace(schema, renames=renames, rater_columns=raters)
    return found


def _keys_of(schema: Schema) -> dict[str, str]:
    """The keys that name its columns. One for this table alone comes last, and so wins."""
    return {key: name for name in schema.columns for key in (name, f"{schema.table}.{name}")}
