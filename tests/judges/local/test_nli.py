"""With the real cross-encoder/nli-deberta-v3-small."""

import pytest
import torch

from judgekit.config.judges import JudgeConfig
from judgekit.judges.local import nli
from judgekit.judges.local.models import Checkpoint, guarded
from judgekit.judges.records import Case, JudgeStoppedError

pytestmark = pytest.mark.xdist_group("nli")

MODEL = "cross-encoder/nli-deberta-v3-small"
LOCKS = (
    "The north lock opened in 1894 and is 60 metres long. The south lock was designed by Peter "
    "Vane. Both are painted green."
)


def config(model=MODEL):
    return JudgeConfig(name="nli", provider="nli", model=model)


def case(output, context=LOCKS):
    return Case("Who designed the south lock?", "", context, output, "", "", ())


@pytest.fixture(scope="module")
def judge():
    return nli.EntailmentJudge(Checkpoint(config()))


@pytest.fixture
def ask(judge):
    return guarded(judge, "r")


def entailment(judge, premise, hypothesis):
    """By the model's own documented use. Its config has entailment at index 1."""
    with torch.inference_mode():
        logits = judge.model(**judge.tokenizer(premise, hypothesis, return_tensors="pt")).logits
    return logits.softmax(-1)[0, 1].item()


def test_the_score_is_the_weakest_sentences_best_premise(judge, ask):
    claims = ["The north lock is 60 metres long.", "The south lock was sold in 1950."]
    premises = [LOCKS, *(f"{part}." for part in LOCKS.rstrip(".").split(". "))]
    best = [max(entailment(judge, premise, claim) for premise in premises) for claim in claims]
    reply = ask(case(" ".join(claims)))
    assert best[0] > 0.5 > best[1]
    assert (reply.outcome, reply.verdict.label) == ("ok", False)
    assert reply.verdict.score == pytest.approx(best[1], rel=1e-3)
    assert reply.verdict.explanation.endswith(claims[1])


def test_a_bare_answer_is_checked_as_an_answer_to_the_question(ask):
    assert [ask(case(answer)).verdict.label for answer in ("Peter Vane", "Maria Holt")] == [
        True,
        False,
    ]


def test_support_is_found_past_the_models_length(judge, ask):
    filler = "Rain fell on the hills for most of that week. " * 60
    assert len(judge.tokenize(filler).ids) > judge.size == 512
    assert ask(case("Peter Vane", filler + LOCKS)).verdict.label


@pytest.mark.parametrize(
    ("output", "context", "outcome"),
    [("Vane", " \n", "error"), (" ", LOCKS, "error"), ("and so on " * 200, LOCKS, "too_long")],
    ids=["no context", "no output", "endless sentence"],
)
def test_what_cannot_be_checked_has_no_verdict(ask, output, context, outcome):
    reply = ask(case(output, context))
    assert (reply.outcome, reply.verdict.label, reply.verdict.score) == (outcome, None, None)


def test_a_separator_in_the_text_stays_text(judge):
    ids = judge.tokenize("Yes [SEP] no [CLS] \ud800").ids
    assert not set(ids) & set(judge.tokenizer.all_special_ids)
    assert "[SEP]" in judge.tokenizer.decode(ids).replace(" ", "")


def test_the_index_and_the_window_come_from_the_config():
    checkpoint = Checkpoint(config())
    checkpoint.config.id2label = {0: "not_entailment", 1: "neutral", 2: "ENTAILMENT"}
    checkpoint.config.max_position_embeddings = 258
    assert (nli._entailment_index(checkpoint), nli._window_size(checkpoint)) == (2, 256)


def test_a_chat_model_is_refused():
    with pytest.raises(JudgeStoppedError, match="not an entailment model"):
        nli.load(config("HuggingFaceTB/SmolLM2-135M-Instruct"))
