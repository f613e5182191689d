"""Write the queue to a file, for labelling without a server."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile, is_zipfile

import pandas as pd

from judgekit.errors import InputError
from judgekit.files import writing
from judgekit.io.label_studio import TEXT_PART
from judgekit.io.schema import Schema
from judgekit.io.sources import open_table
from judgekit.labeling import comparing, page, sheet
from judgekit.labeling.returned_texts import expected_cell, sheet_texts
from judgekit.labeling.storage import TOKEN_PATTERN, Item, Round
from judgekit.rubrics import Rubric
from judgekit.store import texts
from judgekit.store.database import Database


class Sheet(NamedTuple):
    """`guide` is the workbook itself, or a text file beside a CSV file."""

    path: Path
    guide: Path
    rows: int
    overlapping: int


def check_name(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise InputError(f"A sheet's name must end in .csv or .xlsx, and {path} does not.")


def write_sheet(
    db: Database,
    path: Path,
    rubric: Rubric,
    round: Round,
    items: list[Item],
    kind: str,
    force: bool,
) -> Sheet:
    shown = {item: texts.shown(db, item.output, round.text) for item in items}
    rows = [(item.token, item.lacking, rubric.visible(shown[item])) for item in items]
    table = sheet.sheet_table(rows, kind)
    if path.suffix.lower() == ".xlsx":
        guide, files = path, {path.name: sheet.as_workbook(table, rubric)}
    else:
        guide = path.with_suffix(".guide.txt")
        files = {guide.name: page.sheet_guide(rubric).encode(), path.name: sheet.as_csv(table)}
    recognise = partial(_unrecorded_sheet, db, path.name)
    writing.write_files(path.parent, _kind(path), files, force=force, recognise=recognise)
    return Sheet(path, guide, len(items), sum(item.lacking > 1 for item in items))


def is_untouched(db: Database, path: Path) -> bool:
    """Whether `write_sheet` would replace this file."""
    return writing.is_unchanged(path, _kind(path), partial(_unrecorded_sheet, db, path.name))


def is_blank(path: Path) -> bool:
    """Whether this is a sheet of ours in which nobody has written, in any column."""
    return _blank_rows(path) is not None


def _kind(path: Path) -> str:
    return f"sheet {path.name}"


@dataclass(frozen=True)
class _EveryColumn(Schema):
    def locate(self, header: Sequence[object], where: str) -> dict[str, int]:
        named = {str(cell or f"column {at}"): at for at, cell in enumerate(header)}
        return named | super().locate(header, where)


def _blank_rows(path: Path) -> pd.DataFrame | None:
    try:
        frame = open_table(path, _EveryColumn("human", ("id", "annotator", "label"), ())).frame
    except InputError:
        return None
    ours = [name for name in frame if TEXT_PART.fullmatch(name) or name in sheet.GIVEN]
    is_ours = len(frame) and frame["id"].str.fullmatch(TOKEN_PATTERN).all()
    return frame if is_ours and (frame.drop(columns=ours) == "").all(axis=None) else None


def _unrecorded_sheet(db: Database, name: str, folder: Path) -> Iterator[str]:
    """A blank sheet that has just our columns and this study's texts, and was never saved again."""
    path = folder / name
    frame = _blank_rows(path) if path.is_file() else None
    if frame is None or not _has_our_format(path):
        return
    shown = sheet_texts(db, frame["id"])
    for column in frame.columns.difference([*sheet.GIVEN, *sheet.TO_FILL]):
        if not TEXT_PART.fullmatch(column):
            return
        for cell, one in zip(frame[column], shown, strict=True):
            if one and comparing.plain(cell) != comparing.plain(expected_cell(one, column)):
                return
    yield name


def _has_our_format(path: Path) -> bool:
    if not is_zipfile(path):
        return path.read_bytes().startswith(BOM_UTF8 + b'"id",')
    with ZipFile(path) as book:
        parts = book.namelist()
        sheets = [part for part in parts if re.match(r"xl/(worksheets|comments|drawings)/", part)]
        about = book.read("docProps/core.xml") if "docProps/core.xml" in parts else b""
    return b"openpyxl" in about and b"lastModifiedBy" not in about and len(sheets) == 2
