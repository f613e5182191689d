"""Copy a data set's files from the Hugging Face hub into a study, once."""

import re
import shutil
import tempfile
from fnmatch import fnmatchcase
from pathlib import Path

from judgekit.errors import InputError, listed, quoted
from judgekit.files.opening import PACKED
from judgekit.hashing import digest

_PLAIN = (".parquet", ".jsonl", ".json", ".csv", ".tsv")
_PACKED = tuple(plain + packed for plain in _PLAIN for packed in PACKED)
_PART = re.compile(r"-\d+-of-\d+[^/]*$")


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
