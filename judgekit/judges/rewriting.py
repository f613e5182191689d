"""Plan the probe `uniform`, for which a model rewrites outputs to one style and about one length.

The rewriter is run as one more judge, whose replies are texts. It therefore has the same routes,
stored replies and limit on cost. It goes first, and every judge is then asked about its rewrites.
"""

from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import Any

import pandas as pd

from judgekit.assets import asset
from judgekit.config.judges import REWRITER, RewriterConfig
from judgekit.context import Context
from judgekit.hashing import digest
from judgekit.judges import storage as judging
from judgekit.judges.cost import size_of
from judgekit.judges.sets import VerdictSet, request_for
from judgekit.judges.storage.requests import (
    FOR_THE_CHECK,
    FOR_THE_GAP,
    Pending,
    add_request,
    narrow_rewrite_sample,
    rewrites_to_judge,
    sample_for_rewriting,
)
from judgekit.records import Shown
from judgekit.store.database import Database
from judgekit.store.texts import shown_alone

PROMPT = "rewrite.v1"
BYTES_PER_WORD = 6
_FEWEST_WORDS = 20
_OUTPUTS_TO_MEASURE = 1000


@dataclass(frozen=True)
class RewriteSet(VerdictSet):
    """The rewriter under given settings. No judge and no rubric has a part in its keys.

    Attributes:
        words: The target length, which `system` states.
        median_words: The target length unless study.toml gives one.
    """

    words: int
    median_words: int

    @cached_property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"rubric": PROMPT, "words": self.words}

    def _key_of(self, settings: dict[str, Any]) -> str:
        return digest([settings, self.system])

    @property
    def needs_context(self) -> bool:
        return False


def rewrite_set(study: Context, db: Database, rewriter: RewriterConfig) -> RewriteSet:
    """The set that the rewriter would add to under the study's present settings."""
    text = study.config.rubric.text
    # The length is measured once, or every further import would have all rewrites paid for again.
    median_words = judging.stored_median_words(db, text) or _median_words(db, text)
    words = rewriter.words or median_words
    prompt = asset(f"prompts/{PROMPT}.txt").read_text(encoding="utf-8")
    prompt = prompt.replace("{words}", str(words)).strip()
    return RewriteSet(rewriter, study.rubric(), text, study.folder, prompt, words, median_words)


def _median_words(db: Database, text: str) -> int:
    """The median length of the audited outputs of all methods, to the nearest ten words."""
    sample = sample_for_rewriting(db, _OUTPUTS_TO_MEASURE)
    lengths = [len(shown_alone(db, output, text).output.split()) for output, _ in sample]
    return max(round(int(median(lengths or [0])), -1), _FEWEST_WORDS)


def plan_rewrites(db: Database, rewrites: RewriteSet, size: int) -> None:
    """Request rewrites of `size` random outputs, and of up to `size` with each human label."""
    settings = rewrites.settings | {"median_words": rewrites.median_words}
    judging.use_rewriter(db, rewrites.key, settings, rewrites.rubric, rewrites.system)
    sample = sample_for_rewriting(db, size)
    if _request(db, rewrites, sample, FOR_THE_GAP):
        # After an import, what is left of an earlier sample would favour the older outputs.
        narrow_rewrite_sample(db, [output for output, _ in sample])
    for label in (0, 1):
        _request(db, rewrites, sample_for_rewriting(db, size, label), FOR_THE_CHECK)


def _request(db: Database, rewrites: RewriteSet, sample: list[tuple[int, str]], why: str) -> int:
    """Store the requests to rewrite a sample, and return how many are new."""
    added = 0
    for output, text_hash in sample:
        case = rewrites.case(db, output, why)
        if case.output.strip():  # An empty output has no style, and no steps to keep.
            # The key leaves out `why`, so that an output in two samples is rewritten once.
            request = request_for(rewrites, output, "", case)._replace(probe=why)
            added += add_request(db, rewrites.key, request, text_hash)
    return added


def plan_judging(db: Database, verdicts: VerdictSet) -> None:
    """Give a judge a request for each rewrite that has succeeded."""
    for one in rewrites_to_judge(db, verdicts.key, verdicts.needs_context):
        if one.is_written:
            case = verdicts.case(db, one.output, "uniform")
            request = request_for(verdicts, one.output, "uniform", case)
            add_request(db, verdicts.key, request, one.text_hash)


def awaited_sizes(db: Database, verdicts: VerdictSet, pending: Pending, words: int) -> list[int]:
    """The likely bytes of each prompt that a judge will get once the pending rewrites are in."""
    keys, stand_in = {request.key for request in pending}, "x" * (words * BYTES_PER_WORD)
    prompts: set[tuple[str, Shown]] = set()
    for one in rewrites_to_judge(db, verdicts.key, verdicts.needs_context):
        if one.key in keys:
            prompts.add(
                (one.key, shown_alone(db, one.output, verdicts.text)._replace(output=stand_in))
            )
    return [size_of(verdicts.case_of(texts)) for _, texts in prompts]


def judged_rewrites(db: Database) -> pd.DataFrame:
    """The probe's pairs of verdicts, with each rewrite's `words` and whether it `is_copy`."""
    pairs = judging.rewritten_pairs(db)
    if pairs.empty:
        return pairs
    text = judging.prompt_of(db, REWRITER)[0]["text"]
    written = pairs.dropna(subset="rewrite")
    rewrites = dict(zip(written["output"].tolist(), written["rewrite"], strict=True))
    words = {output: len(rewrite.split()) for output, rewrite in rewrites.items()}
    # Small models repeat the text, and often go on to repeat the prompt.
    copies = [
        output
        for output, rewrite in rewrites.items()
        if rewrite.startswith(shown_alone(db, output, text).output.strip())
    ]
    return pairs.assign(words=pairs["output"].map(words), is_copy=pairs["output"].isin(copies))
