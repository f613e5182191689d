"""A study's audit, and its export: plain files whose audit gives the same numbers."""

import json
import platform
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from judgekit.api import audit_inputs
from judgekit.context import Context
from judgekit.errors import InputError
from judgekit.files.spreadsheet import guarded_csv
from judgekit.files.writing import FORCE, sha256, writing
from judgekit.hashing import digest
from judgekit.io.snapshot import snapshot
from judgekit.pseudonyms import Pseudonyms
from judgekit.records import EVIDENCE_TABLES, INPUT_TABLES
from judgekit.report.result import AuditResult
from judgekit.store import tables
from judgekit.store.database import Database, format_of
from judgekit.store.importing import imports
from judgekit.store.sampling import waves
from judgekit.study.status import STAGES

MANIFEST = "manifest.json"
_PACKAGES = ("judgekit-rwac", "numpy", "pandas", "scipy", "statsmodels", "math-verify")


def audit(study: Context, **instead: str | None) -> AuditResult:
    """Audit the study with the options of study.toml, or with those that are given `instead`."""
    with study.open() as db:
        inputs, pseudonyms = snapshot(study, db, for_report=True), study.pseudonyms(db)
        sections = [part for stage in STAGES for part in stage.report_sections(study, db)]
    if inputs.verdicts.empty:
        raise InputError("The study has no verdicts. Run `judgekit judge`, or import some.")
    return audit_inputs(inputs, study.audit_settings(**instead), pseudonyms, sections)


def export(study: Context, folder: Path, anonymise: bool, force: bool) -> Path:
    """Write the tables and their manifest. A copy of the study holds up no other job."""
    with study.copy() as db:
        return _export(study, db, folder, anonymise, force)


def _export(study: Context, db: Database, folder: Path, anonymise: bool, force: bool) -> Path:
    if anonymise and study.real_names:
        raise InputError("--names and --anonymise contradict each other. Pass one of them.")
    whole, pseudonyms = study.config.rubric.text == "whole", study.pseudonyms(db)
    earlier = folder / "outputs.jsonl"
    if not (force or tables.has_rows(db, "outputs")) and _has_content(earlier):
        raise InputError(
            f"The study has no outputs, but {earlier} has. Is its study.sqlite missing? Nothing "
            f"was written. To replace that export by an empty one, pass {FORCE}."
        )
    present = [t for t in INPUT_TABLES if t not in EVIDENCE_TABLES or tables.has_rows(db, t)]
    with writing(
        folder, "export", force=force, recognise=_in_the_manifest, keep_record=False
    ) as drafts:
        hashes: dict[str, str] = {}
        for table in present:
            is_json = table in ("outputs", "perturbed")
            names = f"{table}.{'jsonl' if is_json else 'csv'}", f"{table}.parquet"
            plain, parquet = map(drafts.path, names)
            chunks: Iterable[pd.DataFrame] = tables.for_export(db, table, whole)
            if table == "human":
                chunks = (_for_sharing(chunk, pseudonyms, anonymise) for chunk in chunks)
            _write(chunks, plain, parquet, is_json)
            hashes |= zip(names, map(sha256, (plain, parquet)), strict=True)
        manifest = _manifest(study, db) | {"sha256": dict(sorted(hashes.items()))}
        drafts.path(MANIFEST).write_text(_as_json(manifest | {"checksum": digest(manifest)}))
    return folder / MANIFEST


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _as_json(manifest: dict[str, Any]) -> str:
    return json.dumps(manifest, indent=2) + "\n"


def _in_the_manifest(folder: Path) -> Iterator[str]:
    """The files that still have the hash which an export's manifest gives them."""
    try:
        text = (folder / MANIFEST).read_text()
        manifest = json.loads(text)
        hashes = dict(manifest["sha256"]) if "study_format" in manifest else None
    except (KeyError, OSError, TypeError, ValueError):
        return
    if hashes is None:
        return
    is_as_written = text == _as_json(manifest)
    checksum = manifest.pop("checksum", None)  # Releases before 0.3 wrote none.
    if is_as_written and checksum in (None, digest(manifest)):
        yield MANIFEST
    for path in folder.iterdir():
        if path.name in hashes and path.is_file() and sha256(path) == hashes[path.name]:
            yield path.name


def _for_sharing(labels: pd.DataFrame, pseudonyms: Pseudonyms, anonymise: bool) -> pd.DataFrame:
    if anonymise:  # A note may give its writer away without naming them.
        labels = labels.assign(note=pd.array([None] * len(labels), dtype="str"))
    return pseudonyms.in_labels(labels)


def _write(chunks: Iterable[pd.DataFrame], plain: Path, parquet: Path, is_json: bool) -> None:
    with plain.open("w", encoding="utf-8", newline="") as file, ExitStack() as stack:
        writer = None
        for chunk in chunks:
            batch = pa.Table.from_pandas(chunk, preserve_index=False)
            if is_json:
                file.writelines(json.dumps(row) + "\n" for row in batch.to_pylist())
            else:
                text = guarded_csv(chunk)
                file.write(text.split("\n", 1)[1] if writer else text)
            writer = writer or stack.enter_context(pq.ParquetWriter(parquet, batch.schema))
            writer.write_table(batch)


def _manifest(study: Context, db: Database) -> dict[str, Any]:
    versions = {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
    # Controls that were never named need not be among the methods, as those named must be.
    settings = asdict(study.audit_settings()) | study.config.audit.model_dump(include={"controls"})
    manifest: dict[str, Any] = {
        "study_format": format_of(db),
        "versions": versions,
        "settings": settings,
    }
    for stage in STAGES:
        manifest |= stage.manifest_part(study, db)
    imported, pseudonyms = imports(db), study.pseudonyms(db)
    for record in imported:
        if study.real_names or not record["file_name"]:
            continue
        if record["kind"] == "human":  # Such a file is often named after its annotator, in any way.
            record["file_name"] = f"labels-{record['number']}"
        else:
            record["file_name"] = pseudonyms.in_text(record["file_name"])
    return manifest | {"anonymised": not study.real_names, "waves": waves(db), "imports": imported}
