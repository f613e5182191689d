"""Read the questions to generate from, in the formats that their makers publish.

To add a task format, write a function for one row in `formats`, and name it in `FORMATS` there.
The files are the user's own, or are copied once from the Hugging Face hub into the study.
"""

import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import chain, islice
from os import PathLike
from pathlib import Path

from judgekit.errors import InputError, did_you_mean, listed, quoted, warn
from judgekit.files.opening import PACKED
from judgekit.hashing import digest
from judgekit.io.tasks.formats import FORMATS, Format, Question
from judgekit.io.tasks.rows import read_rows

__all__ = ["Question", "format_named", "hub_files", "read_questions"]

_REMEDY = (
    'Check the task\'s `format`, or name your columns in it, as in columns = { question = "q" }.'
)
_PLAIN = (".parquet", ".jsonl", ".json", ".csv", ".tsv")
_PACKED = tuple(plain + packed for plain in _PLAIN for packed in PACKED)
_PART = re.compile(r"-\d+-of-\d+[^/]*$")


def format_named(name: str) -> Format:
    if name not in FORMATS:
        raise InputError(
            f"There is no task format {quoted(name)}.{did_you_mean(name, FORMATS)} "
            f"The formats are {listed(FORMATS)}."
        )
    return FORMATS[name]


def read_questions(
    paths: Sequence[PathLike[str]],
    format: Format,
    columns: Mapping[str, str],
    limit: int | None = None,
    passages: int | None = None,
) -> list[tuple[str, Question]]:
    """Pairs of a place in the file and its question. Without ids, they are numbered from 0."""
    optional = {"id": ("question_id", "id"), **format.optional}
    rows = chain.from_iterable(
        read_rows(path, "questions", format.needed, optional, columns, _REMEDY) for path in paths
    )
    found: dict[str, tuple[str, Question]] = {}
    for number, row in enumerate(islice(rows, limit)):
        try:
            name = row.filled("id") if "id" in row.texts else str(number)
            question = replace(format.read(row, passages or format.passages), id=name)
        except ValueError as error:
            raise InputError(f"{row.place}: {error}.") from None
        if name in found and found[name][1] != question:
            raise InputError(
                f"{row.place}: the id {quoted(name)} is also that of another question, at "
                f"{found[name][0]}."
            )
        found.setdefault(name, (row.place, question))
    if not found:
        raise InputError(f"{paths[0]} has no questions.")
    if lacking := [place for place, question in found.values() if question.lacks_evidence]:
        warn(
            [
                f"{lacking[0]}: the passages lack some of the evidence for the answer, as in "
                f"{len(lacking):,} of {len(found):,} questions. Either the file has none, or the "
                "task's `passages` is too small."
            ]
        )
    return list(found.values())


def hub_files(
    name: str, pattern: str | None, revision: str | None, downloads: Path, may_download: bool
) -> list[Path] | None:
    """The study's own copy of the files, so that a change on the hub cannot alter its questions.

    This is None if there is no copy yet and `may_download` is false.
    """
    label = re.sub(r"\W+", "-", name).strip("-")
    home = downloads / f"{label}-{digest([name, pattern, revision])[:8]}"
    if not home.is_dir():
        if not may_download:
            return None
        _download(name, pattern, revision, home)
    return sorted(path for path in home.iterdir() if not path.name.startswith("."))


def _download(name: str, pattern: str | None, revision: str | None, home: Path) -> None:
    """Copy the files into the folder `home`, which appears only when all of them are there."""
    from huggingface_hub import HfApi

    hub = HfApi()
    try:
        info = hub.dataset_info(name, revision=revision)
        names = _chosen(name, sorted(file.rfilename for file in info.siblings or ()), pattern)
        home.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=home.parent, prefix=".part") as scratch:
            draft = Path(scratch) / "files"
            draft.mkdir()
            for number, file in enumerate(names):
                cached = hub.hf_hub_download(name, file, repo_type="dataset", revision=info.sha)
                shutil.copyfile(str(cached), draft / f"{number:05d}-{Path(file).name}")
            draft.rename(home)
    except InputError:
        raise
    except Exception as error:  # The hub's client has many kinds of its own.
        if not home.is_dir():  # Another shard may have been first.
            raise InputError(
                f"Cannot download the data set {quoted(name)}: {quoted(error, 300)}. If it is "
                "gated, log in with `hf auth login`. Or save its file and give only `path`."
            ) from None


def _chosen(name: str, files: list[str], pattern: str | None) -> list[str]:
    """The data set's files that match the pattern, or else the parts of its one test split."""
    tables = [file for file in files if "dataset_info" not in file]
    data = [file for file in tables if file.endswith(_PLAIN)]
    data = data or [file for file in tables if file.endswith(_PACKED)]
    if pattern:
        chosen = [file for file in files if fnmatchcase(file, pattern)]
    else:
        chosen = [file for file in data if re.search(r"(?<![a-z])test(?![a-z])", file)] or data
    if not chosen or (not pattern and len({_PART.sub("", file) for file in chosen}) > 1):
        raise InputError(
            f"Set the task's `path` to a file of the data set {quoted(name)}, or to a pattern "
            f"with *. It has {listed(data, 30) or 'no tables'}."
        )
    return chosen
