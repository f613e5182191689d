"""The graders for free text: containment of whole tokens, and SQuAD's token F1.

SQuAD is the benchmark of Rajpurkar et al. (2016).
"""

import re
import string
import unicodedata
from collections import Counter

from judgekit.grading.final import LONGEST_ANSWER, Final
from judgekit.grading.values import with_decimal_points

# A reference's answers. Every group is required, and any one member satisfies its group.
Groups = tuple[tuple[str, ...], ...]
LEAST_F1 = 0.5
_ARTICLES = ("a", "an", "the")
# Thai, Japanese, Chinese and Korean set no space after each word, so a character is a token.
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3"
_VOWEL_SIGNS = r"\u0900-\u0963\u0971-\u0dff"  # Of Indic scripts, which \w does not match.
_TOKEN = re.compile(
    rf"[{_UNSPACED}]|\d+(?:\.\d+)+|(?:(?!\d{{1,9}}\.\d)[^\W_{_UNSPACED}]|[{_VOWEL_SIGNS}])+"
    r"|(?<!\w)-(?=\d)|(?<=[a-z])(?:\+\+|#)"  # The marks that make -40 and C++.
)
_FOOTNOTE = re.compile(r"(?<=[a-z]{3})[\u00b9\u00b2\u00b3\u2070\u2074-\u2079]+")
_IGNORED = re.compile(r"[\u0300-\u036f]|\\text(?:bf)?\b")
_INSIDE_A_TOKEN = re.compile(r"(?<=\d),(?=\d{3}\b)|(?<=\b[a-z])\.(?=[a-z]\b)")  # 1,200 and U.S.
_JOINER = re.compile(r"(?<=[a-z])[-'\u2019](?=[a-z])|(?<=\b[a-z])\.? (?=[a-z]\b)")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation + "\u2019")
_BULLET = re.compile(r"(?:[-*\u2022]|1[.)]) ")
# "No" is an answer before these words. Before any other it is as in "no doubt".
_AFTER_NO = "it|they|he|she|both|the|this|that|there|not|only|because|since|as|based|according"
_YES_OR_NO = re.compile(
    rf"yes(?: or |/)no|\b(yes\b|no\b(?!\.? \d|-| (?!(?:{_AFTER_NO})\b)\w))", re.IGNORECASE
)


def tokens(text: str) -> list[str]:
    """A text's words and numbers, without case, accents, punctuation or articles.

    >>> tokens("The Caf\u00e9's 1,200.5 U.S. seats")
    ['cafe', 's', '1200.5', 'us', 'seats']
    """
    return _without_articles(_words(_folded(text)))


def compare(final: Final, groups: Groups) -> tuple[str | None, bool, float]:
    """A reply's answer, whether it contains a member of every group, and its token F1."""
    # A short marked line is the whole answer. A list or an explanation runs on over lines.
    line = final.marked or ""
    whole = len(groups) == 1 and 0 < len(line.split()) <= 8 and not _BULLET.match(line)
    answer = line if whole else final.passage
    if not tokens(answer):
        return None, False, 0.0
    if all(tokens(one) in (["yes"], ["no"]) for group in groups for one in group):
        # "There is no doubt" contains "no", but does not answer it.
        answer = next(filter(None, _YES_OR_NO.findall(answer)), answer)
        is_right = tokens(answer) in map(tokens, groups[0])
        return answer[:LONGEST_ANSWER], is_right, float(is_right)
    contained = all(any(_contains(answer, one) for one in group) for group in groups)
    given = _squad_tokens(answer)
    best = (max(map(_squad_tokens, group), key=lambda one: _f1(given, one)) for group in groups)
    return answer[:LONGEST_ANSWER], contained, _f1(given, sum(best, Counter()))


def _contains(answer: str, reference: str) -> bool:
    """Whether the reference's tokens occur in the answer, in order and with only articles between.

    If not, both are tried again with words joined across hyphens, apostrophes and initials, and
    with their numbers written in the English way.
    """
    texts = _folded(answer), _folded(reference)
    joined = [_JOINER.sub("", with_decimal_points(text)) for text in texts]
    for given, wanted in (texts, joined):
        *start, last = _words(wanted)  # The last is no article: "Vitamin A".
        needed = [word for word in start if word not in _ARTICLES] + [last]
        pattern = " (?:(?:a|an|the) ){0,2}".join(map(re.escape, needed))
        if re.search(f" {pattern} ", f" {' '.join(_words(given))} "):
            return True
    return False


def _folded(text: str) -> str:
    """The text in small letters, without accents or footnote marks."""
    plain = unicodedata.normalize("NFKD", _FOOTNOTE.sub("", text)).casefold()
    return unicodedata.normalize("NFC", _IGNORED.sub("", plain))


def _words(folded: str) -> list[str]:
    return _TOKEN.findall(_INSIDE_A_TOKEN.sub("", folded).replace("\u2212", "-"))


def _without_articles(words: list[str]) -> list[str]:
    return [word for word in words if word not in _ARTICLES] or words


def _squad_tokens(text: str) -> Counter[str]:
    """SQuAD deletes punctuation, so that "singer-songwriter" is one token."""
    return Counter(_without_articles(_TOKEN.findall(_folded(text).translate(_NO_PUNCTUATION))))


def _f1(given: Counter[str], wanted: Counter[str]) -> float:
    return 2 * (wanted & given).total() / max(given.total() + wanted.total(), 1)
