"""Small versions of the runs that fill the report's sections, with a tiny model."""

import pytest

from analyses import sections
from judgekit.report.sections import sections_of
from tests.generation.studies import save_tiny_model
from tests.generation.tiny import save_tiny
from tests.helpers import SHARED, needs_shared, one

pytestmark = [needs_shared, pytest.mark.filterwarnings("ignore::judgekit.InputWarning")]


@pytest.fixture(autouse=True)
def tiny_model(tmp_path_factory, monkeypatch):
    model = save_tiny_model(tmp_path_factory.mktemp("model"), seed=0)
    monkeypatch.setattr(sections, "MODEL", model)


def audited(study):
    study.generate()
    assert not study.judge()["judges"][0]["stopped"]
    result = study.audit()
    return result, {section.anchor for section in sections_of(result._tables)}


def test_gsm8k(tmp_path, monkeypatch):
    judge = save_tiny(tmp_path / "judge", "qwen2", max_position_embeddings=16_384)
    monkeypatch.setattr(sections, "JUDGE", str(judge))
    study = sections.gsm8k(SHARED / "tasks/gsm8k.jsonl", tmp_path, 1, 56, ["middle"])
    result, shown = audited(study)
    assert {"matched", "perturbation", "budgets", "brevity", "end-to-end", "generation"} <= shown
    assert not {"retrieval", "fairness"} & shown
    assert result.about["n_outputs"] == 6  # The perturbed runs are not among them.


def test_hotpotqa(tmp_path):
    study = sections.hotpotqa(SHARED / "tasks/hotpotqa.json", tmp_path, 1, 16)
    result, shown = audited(study)
    assert {"quality", "retrieval", "matched", "budgets", "generation"} <= shown
    assert "fairness" in shown and "perturbation" not in shown
    assert result.mismatches[["method", "difference"]].to_numpy().tolist() == [
        [sections.UNFAIR, "decoding.max_answer_tokens"]
    ]
    sizes = [one(result.cache_size, method=f"kv_quant@{bits}bit").mean_bytes for bits in (2, 4, 8)]
    assert sizes[0] < sizes[1] < sizes[2]
