"""A local model's odds of each level, against those of its whole replies."""

import json

import pytest
import torch
from transformers import AutoTokenizer

from judgekit.judges.local import causal
from judgekit.judges.local.models import Checkpoint, guarded
from judgekit.ratings import Scale
from tests.judges.local.test_causal import MODEL, TURNS, case, config, tiny

pytestmark = pytest.mark.xdist_group("causal")


def test_the_odds_of_a_level_are_those_of_writing_it_and_no_longer_one(tmp_path, monkeypatch):
    monkeypatch.setattr(causal, "LEAST_MASS", 0)  # The model is random.
    checkpoint = Checkpoint(config(tiny(tmp_path, AutoTokenizer.from_pretrained(MODEL), TURNS)))
    asked = case("2 + 2 = 4", "Rate it.")
    prompt = "<|im_start|>system\nRate it.<|im_end|><|im_start|>user\n2 + 2 = 4<|im_end|>"

    def odds(judge, text):
        start = len(judge.tokenizer.encode(prompt + judge.opening)) + len(judge.lead_in)
        ids = judge.tokenizer.encode(prompt + judge.opening + text)
        with torch.inference_mode():
            chances = judge.model(torch.tensor([ids])).logits[0].double().softmax(-1)
        return chances[range(start - 1, len(ids) - 1), ids[start:]].prod().item()

    judge = causal.CausalJudge(checkpoint, Scale.named("1-10"))
    expected = {grade: odds(judge, f" {grade}") for grade in range(1, 11)}
    expected[1] -= expected[10]
    reply = guarded(judge, "r")(asked)
    found = json.loads(reply.raw)
    assert {grade: found[str(grade)] for grade in expected} == pytest.approx(expected, rel=1e-3)
    mean = sum(grade * share for grade, share in expected.items()) / sum(expected.values())
    assert 1 + 9 * reply.verdict.label == pytest.approx(mean, rel=1e-3)

    judge = causal.CausalJudge(checkpoint, Scale.named("pairwise"))
    words = {"A": 1, "B": 0, "tie": 0.5}
    likeliest = max(words, key=lambda word: odds(judge, f' "{word}'))
    assert guarded(judge, "r")(asked).verdict.label == words[likeliest]
