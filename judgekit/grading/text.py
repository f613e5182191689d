"""Free text: containment of whole tokens, and the token F1 of SQuAD (Rajpurkar et al., 2016)."""

import re
import unicodedata
from collections import Counter

from judgekit.grading.final import LONGEST_ANSWER, Final
from judgekit.grading.references import Groups

LEAST_F1 = 0.5

# Chinese and Japanese have no spaces, so each character is a token. A decimal stays whole.
_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(rf"[{_UNSPACED}]|\d+(?:\.\d+)+|[^\W_{_UNSPACED}]+")
_IGNORED = re.compile(
    r"[\u0300-\u036f]|(?<=\d),(?=\d{3}\b)|\\text(?:bf)?\b|(?<=\b[a-z])\.(?=[a-z]\b)"
)
_BULLET = re.compile(r"(?:[-*\u2022]|1[.)]) ")
_YES_OR_NO = re.compile(r"\b(yes|no)\b(?! \w|-)", re.I)


def tokens(text: str) -> list[str]:
    """
    >>> tokens("The Caf\u00e9's 1,200.5 U.S. seats")
    ['cafe', 's', '1200.5', 'us', 'seats']
    """
    words = _TOKEN.findall(_IGNORED.sub("", unicodedata.normalize("NFKD", text).casefold()))
    return [word for word in words if word not in ("a", "an", "the")] or words


def compare(final: Final, groups: Groups) -> tuple[str | None, bool, float]:
    """The answer, whether it contains every group, and its F1."""
    wanted = [[tokens(one) for one in group] for group in groups]
    # A short marked line is the whole answer. A list or an explanation runs on over lines.
    line = final.marked or ""
    whole = len(groups) == 1 and 0 < len(line.split()) <= 8 and not _BULLET.match(line)
    answer = line if whole else final.passage
    # "Yes, there is no doubt" contains "no", but does not answer it.
    if wanted in ([[["yes"]]], [[["no"]]]) and (said := _YES_OR_NO.search(answer)):
        answer = said[1]
    given = tokens(answer)
    if not given:
        return None, False, 0.0
    spaced = f" {' '.join(given)} "
    contained = all(any(f" {' '.join(one)} " in spaced for one in group) for group in wanted)
    counts = Counter(given)
    best = [max(group, key=lambda one: _f1(counts, one)) for group in wanted]
    f1 = _f1(counts, [token for one in best for token in one])
    return answer[:LONGEST_ANSWER], contained, f1


def _f1(given: Counter[str], wanted: list[str]) -> float:
    return 2 * (Counter(wanted) & given).total() / (given.total() + len(wanted))
