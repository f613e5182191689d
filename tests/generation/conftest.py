from functools import partial

import pytest

from judgekit.generation.engine import loading, memory
from judgekit.generation.engine.model import Engine, EngineWorker
from tests.generation.common import HEAD_SCORES, DirectEngine
from tests.generation.studies import save_tiny_model, study_in
from tests.generation.tiny import thinks_of, tiny_model


@pytest.fixture(scope="session")
def tiny():
    """Makes an engine, and the same model with transformers' own attention."""

    def make(architecture="qwen3", can_stop=False, **changes):
        thinks = thinks_of(architecture)
        engine = DirectEngine(*tiny_model(architecture, **changes), revision="tiny", thinks=thinks)
        engine.head_scores = HEAD_SCORES
        if not can_stop:  # A random model would stop at random.
            engine.chat.trace_stops = engine.chat.answer_stops = set()
        return engine, tiny_model(architecture, **changes)[0]

    return make


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("models") / "tiny", seed=0)


@pytest.fixture(scope="session")
def other_model(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("models") / "other", seed=1)


@pytest.fixture(autouse=True)
def no_collecting(monkeypatch):
    """Collecting the whole test run's garbage would cost more than a tiny study does."""
    for module in (loading, memory):
        monkeypatch.setattr(module, "release", lambda: None)


@pytest.fixture
def configured(tmp_path, model):
    """Each call rewrites study.toml, and keeps the store."""
    return partial(study_in, tmp_path / "study", model=model)


@pytest.fixture
def calls(monkeypatch):
    """What reaches the real engine, in order: ("load", None), or a job's stage and the job."""
    seen, load, turn = [], Engine.load, EngineWorker.turn

    def watched_load(*arguments, **keywords):
        seen.append(("load", None))
        return load(*arguments, **keywords)

    def watched_turn(worker, jobs, report):
        seen.extend((job.stage, job) for job in jobs.values())
        return turn(worker, jobs, report)

    monkeypatch.setattr(Engine, "load", watched_load)
    monkeypatch.setattr(EngineWorker, "turn", watched_turn)
    return seen
