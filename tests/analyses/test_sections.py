"""Small versions of the real runs that fill the report's sections."""

import re

import pytest

from analyses import sections
from tests.helpers import SHARED, needs_shared, one

pytestmark = [needs_shared, pytest.mark.filterwarnings("ignore::judgekit.InputWarning")]


def audited(study):
    study.generate()
    assert not study.judge()["judges"][0]["stopped"]
    result = study.audit()
    page = result.save(study.folder / "audit").read_text()
    return result, set(re.findall(r'<section id="([\w-]+)"', page))


def test_gsm8k(tmp_path):
    study = sections.gsm8k(SHARED / "tasks/gsm8k.jsonl", tmp_path, 1, 56, ["middle"])
    result, shown = audited(study)
    assert {"matched", "perturbation", "budgets", "brevity", "end-to-end", "generation"} <= shown
    assert not {"retrieval", "fairness"} & shown
    assert result.about["n_outputs"] == 6  # The perturbed runs are not among them.


def test_hotpotqa(tmp_path):
    study = sections.hotpotqa(SHARED / "tasks/hotpotqa.json", tmp_path, 2, 16)
    result, shown = audited(study)
    assert {"quality", "retrieval", "matched", "budgets", "generation"} <= shown
    assert "fairness" in shown and "perturbation" not in shown
    assert result.mismatches[["method", "difference"]].to_numpy().tolist() == [
        [sections.UNFAIR, "decoding.max_answer_tokens"]
    ]
    sizes = [one(result.cache_size, method=f"kv_quant@{bits}bit").mean_bytes for bits in (2, 4, 8)]
    assert sizes[0] < sizes[1] < sizes[2]
