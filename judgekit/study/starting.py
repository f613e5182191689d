"""Start a study from a template."""

from pathlib import Path

from judgekit import config
from judgekit.context import Context
from judgekit.errors import InputError, warn
from judgekit.files.writing import FORCE, replacing
from judgekit.options import names_of


def write_template(folder: Path, template: str, baseline: str | None, force: bool) -> None:
    path = folder / config.FILE_NAME
    is_new = not path.exists()
    for name, text in config.template_files(template, baseline).items():
        target = path.with_name(name)
        if force or (is_new and not target.exists()):
            with replacing(target) as draft:
                draft.write_bytes(text.encode())
        elif template != "own" and target.is_file() and target.read_bytes() != text.encode():
            warn([f"{target} exists, and was kept. To take the template's, pass {FORCE}."])
    study = Context(folder)
    with study.open():  # Opening makes the study's file.
        if baseline and names_of(baseline) != (study.settings().baseline,):
            raise InputError(f"{path} exists and has another baseline. Edit it there.")
