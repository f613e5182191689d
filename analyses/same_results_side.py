"""One side of `same_results`. It uses only what every release has, and writes what it sees."""

import json
import pickle
import re
import sqlite3
import sys
import warnings
from contextlib import closing
from functools import cached_property
from pathlib import Path

import pandas as pd

import judgekit

TABLES = sorted(n for n, one in vars(judgekit.AuditResult).items() if type(one) is cached_property)
KEYS = (
    "SELECT id, text_hash, trace FROM outputs",
    "SELECT id, work, recipe FROM generated",
    "SELECT key, text FROM traces",
    "SELECT key, settings FROM recipes",
    "SELECT key, name, settings, system_prompt FROM verdict_sets",
    "SELECT verdict_set, probe, output, text_hash, key, size FROM requests",
    "SELECT key, outcome, label FROM replies",
)


def described(table):
    return f"{table.dtypes.to_dict()}\n{table.index}\n{table.to_csv()}"


def as_shown(html):
    """One tag to a line, without the differences of spacing and escaping that no browser shows."""
    html = " ".join(html.replace("&#39;", "'").split())
    return re.sub(r" ?<([^>]*)> ?", r"\n<\1>", html)


def write_result(result, folder, save):
    folder.mkdir()
    tables = {name: getattr(result, name) for name in TABLES} | result.study_tables
    for name, table in tables.items():
        (folder / f"table {name}.txt").write_text(described(table))
    (folder / "summary.txt").write_text(f"{result!r}\n{result.about}")
    (folder / "notebook.html").write_text(as_shown(result._repr_html_()))
    if save:
        page = result.save(folder)
        page.write_text(as_shown(page.read_text()))
        (folder / ".judgekit-files.json").unlink(missing_ok=True)


def audits(path, out):
    for name, world in pickle.loads(path.read_bytes()).items():
        save, truth = world.pop("save", False), world.pop("truth", None)
        result = judgekit.audit(**world)
        write_result(result if truth is None else result.with_truth(truth), out / name, save)
        if save and not name.startswith("awkward"):
            given = {key: world[key] for key in ("outputs", "verdicts", "baseline")}
            (out / name / "draw.txt").write_text(described(judgekit.sample(**given, n=60)))


def fresh(folder, out):
    study = judgekit.Study(folder)
    done = [study.generate(), study.judge(dry_run=True), study.judge(probes=4), study.sample(8)]
    with closing(sqlite3.connect(folder / "study.sqlite")) as db:
        keys = [sorted(db.execute(query), key=str) for query in KEYS]
    (out / "fresh.txt").write_text(
        "\n".join(map(str, [*done, *(row for one in keys for row in one)]))
    )
    sheet = pd.read_csv(study.label_sheet(folder / "queue.csv").path, dtype=str)
    for name, step, seconds in (("ann", 2, 30), ("bob", 3, 1)):
        labels = ["invalid" if at % step else "valid" for at in range(len(sheet))]
        study.import_human(sheet.assign(annotator=name, label=labels, seconds=seconds))
    study.label_sheet(folder / "disputes.csv", adjudicate=True)


def continued(folder, out):
    study = judgekit.Study(folder)
    done = [study.generate(), study.judge(probes=4), study.status(), json.dumps(study.status())]
    done += [study.plan([8]), described(study.replies()), described(study.label_history())]
    (out / "continued.txt").write_text("\n".join(map(str, done)))
    write_result(study.audit(), out / "study", save=True)
    manifest = study.export(out / "export")
    kept = json.loads(manifest.read_text())
    for name in ("study_format", "checksum"):
        kept.pop(name, None)
    manifest.write_text(json.dumps(kept, indent=1))


if __name__ == "__main__":
    warnings.simplefilter("ignore", judgekit.InputWarning)
    step, source, out = sys.argv[1:]
    {"audits": audits, "fresh": fresh, "continued": continued}[step](Path(source), Path(out))
