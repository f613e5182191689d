"""A user's own prompt: a text file that is sent as it is, with an output's texts in its gaps."""

import re
from pathlib import Path

from judgekit.config.judges import JudgeConfig
from judgekit.errors import InputError, listed, quoted
from judgekit.judges.records import Case
from judgekit.judges.replies import Reading
from judgekit.readers.opening import UserFile
from judgekit.records import Shown

_GAP = re.compile(rf"\{{({'|'.join(Shown._fields)})\}}")


def load_prompt(judge: JudgeConfig, folder: Path) -> str:
    path = folder / Path(judge.prompt or "").expanduser()
    text = UserFile(path).whole_text()
    if "{output}" not in text:
        others = sorted(set(re.findall(r"(?<![\\\w}])\{\w+\}", _GAP.sub("", text))))
        found = f" It has {listed(others, 5)}, which would be sent as it stands." if others else ""
        raise InputError(
            f"{path} has no {{output}}, so the judge would never see what it is to judge.{found}"
        )
    if Reading.of(judge).is_json and '"valid"' not in text:
        raise InputError(
            f"The judge {quoted(judge.name)} has a prompt of its own. Say in study.toml how to "
            'read its replies: valid_words = ["True"] and invalid_words = ["False"], or a pattern.'
        )
    return text


def own_case(prompt: str, shown: Shown) -> Case:
    r"""
    >>> own_case(r"{question} \boxed{} {output}", Shown("{output}", "", "", "$1")).user
    '{output} \\boxed{} $1'
    """
    user = _GAP.sub(lambda gap: getattr(shown, gap[1]), prompt)
    return Case(*shown, system="", user=user, failures=())
