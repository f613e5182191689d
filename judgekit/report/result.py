"""What `judgekit.audit` returns, and the files and the page that it saves."""

import gc
import json
import os
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import cache, cached_property
from hashlib import sha256
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from judgekit.assets import asset
from judgekit.calibration.tables import TABLES
from judgekit.calibration.tables.declaring import ResultTable
from judgekit.files.spreadsheet import guarded_csv, guarded_csv_of_texts
from judgekit.files.writing import write_files
from judgekit.report.answers import scope_sentence
from judgekit.report.blocks import Plot, Section
from judgekit.report.concerns import concerns
from judgekit.report.display import DisplayTable
from judgekit.report.figures import PHONE, rendered
from judgekit.report.paper import latex_table, paper_files
from judgekit.report.sections import first_plot, sections_of
from judgekit.report.sections.estimates import gaps_table, rates_table
from judgekit.report.sections.leaderboard import leaderboard_table
from judgekit.report.summary import (
    in_brief,
    in_detail,
    other_concerns,
    scorecard,
    terminal_summary,
)
from judgekit.report.tables import Tables
from judgekit.report.wording import and_list, capitalised, count

# These tables quote whole outputs, so they are written in pieces and left out of audit.json.
_WITH_TEXTS = ("disagreements", "matched_examples")


class AuditResult:
    """An audit. Each result table is an attribute, computed when it is first read."""

    def __init__(self, tables: Tables, pseudonyms: Mapping[str, str]) -> None:
        self._tables, self._pseudonyms = tables, pseudonyms

    if TYPE_CHECKING:

        def __getattr__(self, table: str) -> pd.DataFrame: ...

    @property
    def study_tables(self) -> dict[str, pd.DataFrame]:
        """What only a study knows, by name: failed requests, probes, annotators' pace and more."""
        return {name: table.copy() for name, table in self._tables.study_tables.items()}

    @property
    def about(self) -> dict[str, Any]:
        """What was audited: counts, the kind of labels, settings, notes and warnings."""
        return deepcopy(self._tables.about)

    @property
    def pseudonyms(self) -> dict[str, str]:
        """What the result calls each annotator, by their real name. It is never saved."""
        return dict(self._pseudonyms)

    def with_truth(self, truth: pd.DataFrame) -> "AuditResult":
        """This audit as that of a simulated study, whose report shows the truth.

        Args:
            truth: What `judgekit.simulation.true_values` gives.

        Returns:
            A new result with the same tables.
        """
        tables = Tables(self._tables.analysis, self._tables.sections, truth, self._tables.origin)
        return AuditResult(tables, self._pseudonyms)

    def save(self, folder: str | os.PathLike[str], *, force: bool = False) -> Path:
        """Write the report, audit.json, CSVs, LaTeX tables and PDF figures.

        An empty table gets no file.

        Args:
            folder: Made if it is missing.
            force: Also replace files that judgekit did not write, or that were changed since.

        Returns:
            The path of report.html.
        """
        return write_all(self._tables, Path(folder).expanduser(), force)

    def __repr__(self) -> str:
        return terminal_summary(self._tables)

    def _repr_html_(self) -> str:
        return notebook_summary(self._tables)


def _add_attribute(table: ResultTable) -> None:
    """Make a result table an attribute of `AuditResult`, with its description as docstring."""
    attribute = cached_property(lambda result: result._tables.public(table.name))
    attribute.__doc__ = table.description
    attribute.__set_name__(AuditResult, table.name)
    setattr(AuditResult, table.name, attribute)


for _table in TABLES.values():
    _add_attribute(_table)


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """Run the garbage collector less often, which would otherwise take a tenth of a save's time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@_collecting_seldom()
def write_all(tables: Tables, folder: Path, force: bool) -> Path:
    """Write all the files of an audit as one set, and return the path of the page."""
    sections, images = sections_of(tables), {}
    files: dict[str, bytes | Iterable[bytes]] = {}
    remarks = {
        "Simulated data.": tables.truth is not None,
        "The sample is model-labelled.": tables.about["label_kind"] == "model",
    }
    remark = " ".join(text for text, applies in remarks.items() if applies)
    for section in sections:
        for block in (*section.blocks, *section.only_saved):
            if isinstance(block, Plot):
                formats = ("svg", "pdf", PHONE) if block.description else ("pdf",)
                drawn = rendered(block.draw, formats, simulated=tables.truth is not None)
                files[f"figures/{block.name}.pdf"] = drawn["pdf"]
                if block.description:
                    images[block.name] = _Image.of(drawn)
            elif isinstance(block, DisplayTable) and block.latex_name and not block.is_empty:
                files[f"latex/{block.latex_name}.tex"] = latex_table(block, remark).encode()
    files |= paper_files(tables, remark)
    results = {name: tables.public(name) for name in TABLES}
    for name, table in (results | tables.study_tables).items():
        if table.empty:
            continue
        is_long = name in _WITH_TEXTS
        files[f"{name}.csv"] = (
            guarded_csv_of_texts(table) if is_long else guarded_csv(table).encode()
        )
    files["audit.json"] = audit_json(tables, results).encode()
    files["report.html"] = report_page(tables, sections, images)
    write_files(folder, "audit", files, force=force)
    return folder / "report.html"


def audit_json(tables: Tables, results: Mapping[str, pd.DataFrame]) -> str:
    """The audit for programs: what was audited, the sentences and the tables."""
    document = {
        "judgekit_version": version("judgekit-rwac"),
        "simulated": tables.truth is not None,
        "about": tables.about,
        "answers": [
            {"question": one.question, "text": f"{one.in_full} {one.command}".strip()}
            for one in in_brief(tables) + in_detail(tables)
        ],
        "concerns": [
            {"text": f"{one.lead} {one.text}", "remedy": " ".join(one.advice or ()).strip()}
            for one in concerns(tables)
        ],
        "tables": {
            name: _records(table) for name, table in results.items() if name not in _WITH_TEXTS
        },
        "study_tables": {name: _records(table) for name, table in tables.study_tables.items()},
    }
    return json.dumps(document, allow_nan=False) + "\n"


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """A table's rows for JSON, with None for undefined values."""
    if table.empty:
        return []
    names = list(table)
    columns = [column.to_numpy(dtype=object, na_value=None).tolist() for _, column in table.items()]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("judgekit.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(and_list=and_list, capitalised=capitalised, count=count)
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["pieces"] = lambda part: _pieces(part.name, **part.values)
    return environment


def _pieces(name: str, **values: object) -> Iterator[str]:
    """A template's text in pieces, since a page of 100 MB should never be copied whole."""
    return _templates().get_template(name).generate(values)


class _Image(NamedTuple):
    """A figure for a page. As an image, it cannot run scripts or clash with the page's ids."""

    source: str
    points_wide: int
    phone_source: str

    @classmethod
    def of(cls, drawn: Mapping[str, bytes]) -> Self:
        width = re.findall(rb'<svg[^>]* width="(\d+)', drawn["svg"])[0]
        for_phones = _as_address(drawn[PHONE]) if PHONE in drawn else ""
        return cls(_as_address(drawn["svg"]), int(width), for_phones)


def _as_address(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{b64encode(svg).decode()}"


def report_page(
    tables: Tables, sections: Sequence[Section], images: Mapping[str, _Image]
) -> Iterator[bytes]:
    """The report as one page that needs no other file. `images` has the figures, by name."""
    script = files("judgekit.report").joinpath("templates/report.js").read_text("utf-8")
    pieces = _pieces(
        "report.html",
        about=tables.about,
        scope=scope_sentence(tables),
        simulated=tables.truth is not None,
        sections=sections,
        images=images,
        text_style=Markup(asset("labeling/embedded/text.css").read_text("utf-8")),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        version=version("judgekit-rwac"),
    )
    return map(str.encode, pieces)


def notebook_summary(tables: Tables) -> str:
    """The summary as HTML for a notebook."""
    gaps = gaps_table(tables, controlled=False) if tables.about["has_gaps"] else rates_table(tables)
    if len(tables.about["methods"]) > 1 and not tables.about["has_gaps"]:
        gaps = leaderboard_table(tables)
    plot = first_plot(tables)
    drawn = rendered(plot.draw, ["svg"], simulated=tables.truth is not None)
    pieces = _pieces(
        "notebook.html",
        plot=plot,
        image=_Image.of(drawn),
        about=tables.about,
        scope=scope_sentence(tables),
        brief=in_brief(tables),
        judges=scorecard(tables),
        concerns=other_concerns(tables),
        detail=in_detail(tables),
        gaps=gaps,
    )
    return "".join(pieces)
