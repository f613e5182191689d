import pytest

import judgekit
from judgekit.simulation import Scenario, SimulatedJudge, simulate


@pytest.fixture(scope="session")
def data():
    """A simulated study in which every right answer has a label, for tests to reveal."""
    judges = (SimulatedJudge(name="a", scores=True, missing=0.02), SimulatedJudge(name="b"))
    rates = (("full_kv", 0.1), ("mild", 0.3), ("severe", 0.6))
    study = simulate(Scenario(rates=rates, judges=judges, tasks=2, questions=120, labels=10**6))
    return study._replace(outputs=study.outputs.assign(output="Text of " + study.outputs.id))


@pytest.fixture
def empty(tmp_path):
    return judgekit.Study.init(tmp_path / "study")


@pytest.fixture
def study(empty, data):
    empty.import_outputs(data.outputs)
    empty.import_verdicts(data.verdicts)
    return empty
