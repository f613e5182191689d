"""Write a queue as a CSV file or a workbook, for labelling without a server."""

import io
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from judgekit.context import Context
from judgekit.errors import InputError
from judgekit.files import writing
from judgekit.files.spreadsheet import guarded_csv
from judgekit.io.label_studio import TEXT_PART
from judgekit.io.schema import Schema
from judgekit.io.sources import open_table
from judgekit.labeling import storage as stored
from judgekit.labeling.page import choices_of, sheet_guide
from judgekit.labeling.queue import check_kind, check_recheckable, queued
from judgekit.labeling.storage import TOKEN_PATTERN, Item
from judgekit.markup import visible
from judgekit.rubrics import TITLES, Rubric
from judgekit.store import texts

CELL_CHARACTERS = 16_000  # Excel's cells hold 32,767 UTF-16 units, and a character may take two.
_GIVEN = ("id", "labels_wanted", "kind", "not_for")
_TO_FILL = ("annotator", "label", "failure", "note")

_WIDTHS = {
    "context": 70,
    "question": 45,
    "output": 90,
    "output_a": 70,
    "output_b": 70,
    "note": 30,
    "failure": 22,
}

# It does not say why the outputs are read again, since that would sway the reader.
_FOR_ANOTHER_PERSON = """\
Each row must be filled in by another person than those who labelled its output first.
The column not_for names them. Leave a row empty if your name is in it.

"""

_NOTHING_DUE = {
    "annotator": "The sample is fully labelled",
    "adjudicator": "No disagreement is open",
    "recheck": "No single label that contradicts the judges is left to recheck",
}


class Sheet(NamedTuple):
    """A sheet that has been written.

    Attributes:
        path: The sheet.
        guide: The annotators' guide: the workbook itself, or a text file beside a CSV file.
        rows: How many items it has.
        overlapping: How many of them want more than one label.
    """

    path: Path
    guide: Path
    rows: int
    overlapping: int


def write_sheet(
    study: Context,
    path: Path,
    *,
    adjudicate: bool = False,
    recheck: bool = False,
    kind: str = "human",
    restart: bool = False,
    force: bool = False,
    only: Collection[int] | None = None,
) -> Sheet:
    """Write the items that still want labels, or `only` those of them that show these outputs.

    `Study.label_sheet` explains the other arguments.
    """
    check_kind(kind)
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise InputError(f"A sheet's name must end in .csv or .xlsx, and {path} does not.")
    if adjudicate and recheck:
        raise InputError("A sheet is either for adjudication or for a recheck, not for both.")
    role = "adjudicator" if adjudicate else "recheck" if recheck else "annotator"
    with study.open() as db:
        if recheck:
            check_recheckable(db)
        round, items = queued(study, db, role, kind, restart)
        items = [item for item in items if item.lacking and (only is None or item.output in only)]
        if not items:
            raise InputError(f"{_NOTHING_DUE[role]}, so no sheet was written.")
        rubric = study.rubric()
        shown = (texts.shown(db, item.output, round.text, item.is_swapped) for item in items)
        parts = list(map(rubric.visible, shown))
        readers = stored.readers(db)
    table, instructions = _table(items, parts, kind), sheet_guide(rubric)
    if not rubric.failures:
        table = table.drop(columns="failure")
    if role != "annotator" and kind == "human" and not study.config.labeling.self_review:
        names = [visible(", ".join(sorted(readers[item.output]))) for item in items]
        table.insert(list(table).index("annotator"), "not_for", names)
        instructions = _FOR_ANOTHER_PERSON + instructions
    if path.suffix.lower() == ".xlsx":
        guide, files = path, {path.name: _as_workbook(table, rubric, instructions)}
    else:
        guide = path.with_suffix(".guide.txt")
        # Without a byte order mark, Excel garbles UTF-8.
        content = guarded_csv(table).encode("utf-8-sig")
        files = {guide.name: instructions.encode(), path.name: content}
    writing.write_files(path.parent, _name_on_record(path), files, force=force)
    return Sheet(path, guide, len(items), sum(item.lacking > 1 for item in items))


def _table(items: list[Item], parts: list[dict[str, str]], kind: str) -> pd.DataFrame:
    """A row for each item. `parts` has each item's texts, such as its question and its output."""
    shown = {}
    for name in TITLES:
        cells = [cells_of(own.get(name, "")) for own in parts]
        for number, column in enumerate(zip_longest(*cells, fillvalue=""), 1):
            shown[name if number == 1 else f"{name}_{number}"] = list(column)
    ids = [item.token for item in items]
    table = pd.DataFrame({"id": ids} | shown | dict.fromkeys(_TO_FILL, ""))
    table["labels_wanted"] = [item.lacking for item in items]
    return table.assign(kind=kind) if kind == "model" else table


def cells_of(text: str) -> list[str]:
    """Cut a text into pieces that each fit in a cell. The later ones get further columns."""
    whole = visible(text)
    return [whole[at : at + CELL_CHARACTERS] for at in range(0, len(whole), CELL_CHARACTERS)]


def _as_workbook(table: pd.DataFrame, rubric: Rubric, instructions: str) -> bytes:
    """A workbook of text cells, with lists to choose from, and the guide on a second sheet."""
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    book = Workbook()
    queue, guide = book.active, book.create_sheet("guide")
    queue.title, queue.freeze_panes = "queue", "B2"
    lines = [[line] for line in visible(instructions).splitlines()]
    wrapped = Alignment(wrap_text=True, vertical="top")
    for sheet, rows in ((queue, [list(table), *table.to_numpy().tolist()]), (guide, lines)):
        for number, row in enumerate(rows, 1):
            for column, value in enumerate(row, 1):
                cell = sheet.cell(number, column)
                cell.alignment, cell.number_format = wrapped, "@"
                if value and isinstance(value, str):
                    # Excel would read _x0041_ as an A, and =1+1 as a formula.
                    cell.value = re.sub(r"_(?=x[0-9A-Fa-f]{4}_)", "_x005F_", value)
                    cell.data_type = "s"
                elif value:
                    cell.value = value
    guide.column_dimensions["A"].width = 120
    labels = [choice.replace("_", " ") for choice in choices_of(rubric.rating_scale)]
    offered = {"label": ",".join(labels), "failure": ",".join(rubric.failures)}
    for column, name in enumerate(table, 1):
        letter = get_column_letter(column)
        queue[f"{letter}1"].font = Font(bold=True)
        queue.column_dimensions[letter].width = _WIDTHS.get(name.rstrip("_0123456789"), 18)
        if name in offered and len(offered[name]) < 254:  # Excel's limit for a list.
            choices = DataValidation(type="list", formula1=f'"{offered[name]}"', allow_blank=True)
            choices.add(f"{letter}2:{letter}{len(table) + 1}")
            queue.add_data_validation(choices)
    book.save(content := io.BytesIO())
    return content.getvalue()


def is_untouched(path: Path) -> bool:
    """Whether this sheet is just as `write_sheet` left it, and may therefore be replaced."""
    return writing.is_unchanged(path, _name_on_record(path))


def _name_on_record(path: Path) -> str:
    """The name under which the folder's record of written files lists this sheet."""
    return f"sheet {path.name}"


@dataclass(frozen=True)
class _EveryColumn(Schema):
    """Reads the columns that it does not know too, since somebody may have written there."""

    def locate(self, header: Sequence[object], where: str) -> dict[str, int]:
        named = {str(cell or f"column {at}"): at for at, cell in enumerate(header)}
        return named | super().locate(header, where)


def is_blank(path: Path) -> bool:
    """Whether this is a sheet of ours in which nobody has written, in any column."""
    try:
        frame = open_table(path, _EveryColumn("human", ("id", "annotator", "label"), ())).frame
    except InputError:
        return False
    if frame.empty or not frame["id"].str.fullmatch(TOKEN_PATTERN).all():
        return False
    given = [name for name in frame if TEXT_PART.fullmatch(name) or name in _GIVEN]
    return bool((frame.drop(columns=given) == "").all(axis=None))
