"""Label Studio's annotations, and its exports as tables of human labels.

`annotations_of` and `last_words` serve both a pull from the server and an import of a file.
`as_human_table` reads the JSON, JSON_MIN and CSV exports of projects that users built themselves.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from judgekit.cells import as_key, as_text
from judgekit.errors import InputError, did_you_mean, listed, quoted
from judgekit.io.schema import WIDE, Schema, plain_name
from judgekit.io.table import RawTable
from judgekit.records import LABEL_DETAILS, TEXT_COLUMNS

# Why something on the server does not count, as a pull or an import tells it.
REASONS = {
    "drafts": "drafts that were never submitted",
    "repeats": "earlier labels by someone who labelled the item again",
    "overwritten": "labels that a colleague overwrote",
    "unknown_choices": "labels with an empty or unknown choice",
    "unknown_failures": "unknown kinds of failure, whose labels still count",
    "foreign": "labels on tasks that this study did not push",
    "outdated": "labels on a text that has been replaced",
    "deleted_tasks": "labels whose task was deleted, which are kept",
}


class Annotation(NamedTuple):
    """What one person submitted for one task."""

    id: int
    task: int
    user: str  # The account's number, or its email where the export has that.
    is_skip: bool
    is_overwritten: bool
    changed: str
    seconds: float | None
    values: dict[str, str]  # By the name of the layout's field. Several choices are joined.
    choice_fields: tuple[str, ...]


def annotations_of(task: dict[str, Any]) -> list[Annotation]:
    """A task's annotations. Raises KeyError, TypeError or AttributeError if it is no task."""
    found = []
    for entry in task["annotations"]:
        author, editor = entry.get("completed_by"), entry.get("updated_by")
        values: dict[str, str] = {}
        choice_fields = []
        # The server accepts any list as a result.
        for part in entry.get("result") or ():
            if isinstance(part, dict) and isinstance(value := part.get("value"), dict):
                name = str(part.get("from_name"))
                given = value.get("choices", value.get("text", value.get("rating", "")))
                if "taxonomy" in value:  # Paths from its root, of which the ends were chosen.
                    given = [path[-1] for path in value["taxonomy"] if path]
                text = "\n".join(map(str, given)) if isinstance(given, list) else str(given)
                values[name] = f"{values[name]}\n{text}" if name in values else text
                if "choices" in value or "taxonomy" in value:
                    choice_fields.append(name)
        found.append(
            Annotation(
                id=entry.get("id") or 0,
                task=task["id"],
                user=str(_of_user(author, "email") or ""),
                is_skip=bool(entry.get("was_cancelled")),
                is_overwritten=editor is not None
                and _of_user(editor, "id") != _of_user(author, "id"),
                changed=str(entry.get("updated_at") or ""),
                seconds=seconds_of(entry.get("lead_time")),
                values=values,
                choice_fields=tuple(choice_fields),
            )
        )
    return found


def last_words(annotations: Iterable[Annotation], aside: Counter[str]) -> list[Annotation]:
    """One annotation of an item for each person: their latest, but a label before any skip."""
    chosen: dict[str, Annotation] = {}
    for found in sorted(annotations, key=lambda one: (not one.is_skip, one.changed, one.id)):
        aside["repeats"] += found.user in chosen and not chosen[found.user].is_skip
        chosen[found.user] = found
    return list(chosen.values())


def seconds_of(given: object) -> float | None:
    """The time spent on a label. No result needs it, so one that cannot be read gives None."""
    try:
        seconds = float(str(given).replace(",", "."))
    except ValueError:
        return None
    return seconds if 0 <= seconds < math.inf else None


def described(aside: dict[str, int]) -> str:
    """A phrase for what was set aside, from the count for each of the `REASONS`.

    >>> described({"drafts": 2, "repeats": 0})
    'drafts that were never submitted (2)'
    """
    return "; ".join(f"{REASONS[name]} ({aside[name]:,})" for name in REASONS if aside.get(name))


def _of_user(user: Any, key: str) -> Any:
    return user.get(key, user.get("id")) if isinstance(user, dict) else user


# A sheet's columns of text. A long output goes on in output_2.
TEXT_PART = re.compile(rf"(?:{'|'.join(TEXT_COLUMNS)}|output_[ab])(?:_[1-9]\d*)?")

_EXPORTED = "exported "
_NESTED, _FLAT = {"id", "data", "annotations"}, {"id", "annotator", "annotationid", "leadtime"}
_OWN_COLUMNS = _FLAT | {"createdat", "updatedat"}
_USUAL_LABEL_FIELDS = ("label", "verdict", "choice")

Row = tuple[Any, dict[str, Any], Annotation]  # Its place in the file, its task's data, and itself.


@dataclass(frozen=True)
class LabelFile(Schema):
    """The human table with a sheet's texts and details, or else every column of an export."""

    def locate(self, header: Sequence[object], where: str) -> dict[str, int]:
        names = {plain_name(cell): at for at, cell in enumerate(header) if cell not in (None, "")}
        if names.keys() >= _NESTED or names.keys() >= _FLAT:
            return {"id": names["id"]} | {_EXPORTED + name: at for name, at in names.items()}
        found = super().locate(header, where)
        if any(column.startswith(WIDE) for column in found):
            return found
        texts = {
            column: at
            for at, cell in enumerate(header)
            if TEXT_PART.fullmatch(column := re.sub(r"[\s-]+", "_", str(cell).strip().lower()))
            and at not in found.values()
        }
        skips = {"is_skip": names["isskip"]} if "isskip" in names else {}
        return (
            found | texts | {name: names[name] for name in LABEL_DETAILS if name in names} | skips
        )


def is_export(table: RawTable) -> bool:
    """Whether `LabelFile` found this table to be an export of Label Studio."""
    return f"{_EXPORTED}id" in table.frame


def as_human_table(
    export: RawTable, renames: Mapping[str, str], count_known: Callable[[set[str]], int]
) -> RawTable:
    """An export as a table with a row for each person's label of each output.

    Args:
        export: All of its rows.
        renames: They may name the fields that hold the `id` and the `label`.
        count_known: Tells how many of some ids the study has, which shows the field of ids.
    """
    frame = export.frame.drop(columns="id").rename(columns=lambda name: name[len(_EXPORTED) :])
    aside = Counter[str]()
    is_nested = set(frame) >= _NESTED
    rows = _nested(frame, export, aside) if is_nested else _flat(frame)
    if not rows:
        raise InputError(f"{export.source} is a Label Studio export with no annotations.")
    data = pd.DataFrame([data for _, data, _ in rows], dtype=object).apply(as_key)
    id_field = _id_field(data, renames.get("id"), count_known, export.source)
    label_field = _label_field(rows, renames.get("label"), is_nested, export)

    by_item: dict[str, list[Annotation]] = defaultdict(list)
    places = {}
    for item, (place, _, found) in zip(data[id_field], rows, strict=True):
        places[found.task, found.id] = place
        if found.is_overwritten:
            aside["overwritten"] += 1
        elif not (found.is_skip or _values(found).get(label_field)):
            aside["unknown_choices"] += 1
        else:
            by_item[item].append(found)
    kept = [(item, one) for item, found in by_item.items() for one in last_words(found, aside)]
    records = [
        {
            "id": item,
            "annotator": found.user,
            "label": "skip" if found.is_skip else _values(found)[label_field],
            "failure": _values(found).get("failure", ""),
            "note": _values(found).get("note", ""),
            "seconds": found.seconds,
        }
        for item, found in kept
    ]
    columns = ["id", "annotator", "label", *LABEL_DETAILS]
    table = pd.DataFrame(records, [places[one.task, one.id] for _, one in kept], columns, object)
    headers = {name: name for name in columns} | {"id": id_field, "label": label_field}
    warnings = list(export.warnings)
    if any(aside.values()):
        warnings.append(f"{export.source}: set aside {described(aside)}.")
    return RawTable(export.source, table.apply(as_text), headers, export.row_word, warnings)


def _values(annotation: Annotation) -> dict[str, str]:
    return {plain_name(name): value for name, value in annotation.values.items()}


def _nested(frame: pd.DataFrame, export: RawTable, aside: Counter[str]) -> list[Row]:
    """The annotations of a full JSON export. Its drafts are counted in `aside`."""
    rows: list[Row] = []
    for place, task in zip(frame.index, frame.to_dict("records"), strict=True):
        try:
            data = {plain_name(name): value for name, value in task["data"].items()}
            rows += [(place, data, found) for found in annotations_of(task)]
            aside["drafts"] += len(task.get("drafts") or ())
        except (AttributeError, KeyError, TypeError):
            raise InputError(
                f"{export.source}, {export.row_word} {place}: this is not a task as Label Studio "
                "exports it, with an object `data` and a list `annotations`."
            ) from None
    return rows


def _flat(frame: pd.DataFrame) -> list[Row]:
    """The annotations of JSON_MIN or CSV, which mix in the task's data and have no skips."""
    rows: list[Row] = []
    texts = frame.apply(as_text) if len(frame) else frame
    placed = zip(frame.index, texts.to_dict("records"), strict=True)
    for number, (place, cells) in enumerate(placed):
        if cells["annotationid"].strip() or cells["annotator"].strip():
            own = {name: cell for name, cell in cells.items() if name not in _OWN_COLUMNS}
            # A spreadsheet may have rewritten the times, so the later annotation is the later id.
            order = cells["annotationid"].strip().zfill(20)
            seconds, user = seconds_of(cells["leadtime"]), cells["annotator"].strip()
            annotation = Annotation(number, 0, user, False, False, order, seconds, own, ())
            rows.append((place, own, annotation))
    return rows


def _id_field(
    data: pd.DataFrame, named: str | None, count_known: Callable[[set[str]], int], source: str
) -> str:
    """The field with the outputs' ids. The export's own `id` is only a task's number."""
    if named and plain_name(named) in data:
        return plain_name(named)
    fitting = [
        name
        for name, values in data.items()
        if (name == "id" or not values.str.isdigit().all()) and count_known(set(values))
    ]
    if len(fitting) == 1 and not named:
        return fitting[0]
    raise InputError(
        f"{source} is a Label Studio export, whose own `id` is a task number. Name the field that "
        f"holds your outputs' ids with --column id=NAME (in Python, columns=). Its fields are "
        f"{listed(data) or 'none'}.{did_you_mean(named or '', data)} A field named `id` survives "
        "only in the full JSON export."
    )


def _label_field(rows: list[Row], named: str | None, is_nested: bool, export: RawTable) -> str:
    """The field with the labels: the named one, the only choice, or one with a usual name."""
    fields = sorted({name for *_, found in rows for name in _values(found)})
    if named and plain_name(named) in fields:
        return plain_name(named)
    choices = {plain_name(name) for *_, found in rows for name in found.choice_fields}
    usual = [name for name in fields if name in _USUAL_LABEL_FIELDS]
    fitting = list(choices) if len(choices) == 1 else usual
    if len(fitting) == 1 and not named:
        if not is_nested:
            export.warnings.append(
                f"{export.source}: {quoted(fitting[0])} was taken for the annotators' labels. This "
                "form does not tell them from a task's data, so confirm with --column label=NAME."
            )
        return fitting[0]
    raise InputError(
        f"{export.source} is a Label Studio export. Name the field that holds the label with "
        f"--column label=NAME (in Python, columns=). Its fields are {listed(fields) or 'none'}."
        f"{did_you_mean(named or '', fields)}"
    )
