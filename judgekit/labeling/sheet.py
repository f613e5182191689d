"""Write the blind queue as a CSV file or a workbook."""

import io
import re
from collections.abc import Sequence
from itertools import zip_longest

import pandas as pd

from judgekit.files.spreadsheet import guarded_csv
from judgekit.labeling.page import sheet_guide
from judgekit.markup import visible
from judgekit.rubrics import TITLES, Rubric

CELL_CHARACTERS = 16_000  # Excel's cells hold 32,767 UTF-16 units, and a character may take two.
GIVEN = ("id", "labels_wanted", "kind")
TO_FILL = ("annotator", "label", "failure", "note")

_WIDTHS = {"context": 70, "question": 45, "output": 90, "note": 30, "failure": 22}


def sheet_table(rows: Sequence[tuple[str, int, dict[str, str]]], kind: str) -> pd.DataFrame:
    """Each row is a token, the labels that it still wants, and the parts to show."""
    texts = {}
    for name in TITLES:
        cells = [cells_of(parts.get(name, "")) for *_, parts in rows]
        for number, column in enumerate(zip_longest(*cells, fillvalue=""), 1):
            texts[name if number == 1 else f"{name}_{number}"] = list(column)
    table = pd.DataFrame({"id": [token for token, *_ in rows]} | texts | dict.fromkeys(TO_FILL, ""))
    table["labels_wanted"] = [wanted for _, wanted, _ in rows]
    return table.assign(kind=kind) if kind == "model" else table


def cells_of(text: str) -> list[str]:
    """A long text goes on in further columns."""
    whole = visible(text)
    return [whole[at : at + CELL_CHARACTERS] for at in range(0, len(whole), CELL_CHARACTERS)]


def as_csv(table: pd.DataFrame) -> bytes:
    return guarded_csv(table).encode("utf-8-sig")  # Without the mark, Excel garbles UTF-8.


def as_workbook(table: pd.DataFrame, rubric: Rubric) -> bytes:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    book = Workbook()
    queue, guide = book.active, book.create_sheet("guide")
    queue.title, queue.freeze_panes = "queue", "B2"
    lines = [[line] for line in visible(sheet_guide(rubric)).splitlines()]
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
    offered = {"label": "valid,invalid,cannot tell", "failure": ",".join(rubric.failures)}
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
