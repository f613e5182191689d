import json

import pytest
import torch
from typer.testing import CliRunner

from judgekit.cli import app
from judgekit.generation.check.forecast import length_of
from judgekit.generation.engine import kernels
from judgekit.generation.engine.rows import BatchRow, TokenStream
from judgekit.generation.methods import KIVI, TOVA
from tests.generation.studies import QUESTIONS
from tests.generation.tiny import save_tiny

METHODS = ["full_kv", "no_think", "tova@8", "tova@16", "tova@8+e2e", "kivi@2bit"]


@pytest.fixture
def study(configured, tmp_path):
    model = str(save_tiny(tmp_path / "bytes"))
    return configured(model=model, methods=METHODS, questions=QUESTIONS[:3], perturb=["end"])


def test_the_check_forecasts_the_study_and_stores_nothing(study, tmp_path):
    before = set(study.folder.iterdir())
    result = CliRunner().invoke(
        app, ["generate", "--check", "--json", "--study", str(study.folder)]
    )
    passed, text = json.loads(result.stdout).values()
    assert result.exit_code == 0 and passed, text
    assert text.count("  ok ") == 3
    for part in ("traces: 3 jobs", "replay: 6 jobs", "end_to_end: 3 jobs", "In all about", "torch"):
        assert part in text
    assert str(tmp_path) not in text and set(study.folder.iterdir()) == before


def test_long_questions_do_not_fail_the_check(configured, tmp_path):
    questions = [{"question": "1 " * count} for count in (1200, 2500)]
    settings = {"methods": ["full_kv", "kivi@2bit", "kivi@2bit+e2e"], "protect_closing": True}
    settings |= {"options": {"kivi": {"group_size": 2, "residual": 2}}, "thinks": False}
    study = configured(
        model=str(save_tiny(tmp_path / "m", "qwen2")), questions=questions, **settings
    )
    passed, text = study.check_generation()
    assert passed and "will find too: 1 sampled question" in text and "end_to_end: 2 jobs" in text


def ignoring_lengths(queries, states, filled, scaling):
    return kernels.by_products(queries, states, torch.full_like(filled, 1000), scaling)


@pytest.mark.parametrize(
    ("owner", "name", "fault", "failing"),
    [
        (kernels, "page_kernel", lambda *_: ignoring_lengths, ["full_kv", "tova@8", "kivi@2bit"]),
        (BatchRow, "position", property(lambda row: row.end), ["full_kv", "tova@8", "kivi@2bit"]),
        (TOVA, "score", lambda self, layer: layer.keys.norm(dim=-1), ["tova@8"]),
        (KIVI, "round_keys", KIVI.round_values, ["kivi@2bit"]),
    ],
)
def test_a_planted_fault_fails_the_check(study, monkeypatch, owner, name, fault, failing):
    monkeypatch.setattr("judgekit.generation.check.forecast.Forecast.lines", lambda self: [])
    monkeypatch.setattr(owner, name, fault)
    result = CliRunner().invoke(app, ["generate", "--check", "--study", str(study.folder)])
    lines = [line.split() for line in result.stdout.splitlines()]
    assert [words[1] for words in lines if words[0] == "FAILED"] == failing
    assert result.exit_code == 1


def test_lengths_allow_for_rows_that_were_still_writing():
    streams = [TokenStream(seed, 0, 10_000, ()) for seed in range(2000)]
    for stream in streams:  # Each stops with a chance of 1 in 100, and is watched for 40 tokens.
        while not stream.stop_reason and len(stream.tokens) < 40:
            stream.stops = {0} if stream.draw < 0.01 else ()
            stream.take(0)
    assert length_of(streams, 10_000).mean == pytest.approx(100, rel=0.12)
    unfinished = [stream for stream in streams if not stream.stop_reason]
    assert length_of(unfinished, 10_000) == (2500, 5000, 0)
