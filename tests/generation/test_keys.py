"""Content keys are a stored format: were one to change, studies would be generated again.

The expected values are those that stored studies hold. They are never written again.
"""

import pytest

from judgekit.context import Context
from judgekit.generation.engine.rows import ANSWER, TRACE, TokenStream
from judgekit.generation.setup import Setup
from judgekit.hashing import digest
from tests.generation.studies import QUESTIONS, study_in

EVICTING = ["streaming_llm", "snapkv", "adakv", "headkv", "pyramidkv"]
EVICTING += ["chunkkv", "knorm", "tova", "lagkv", "rkv"]
# With these pinned, the keys are known without loading a model.
WEIGHTS = {"model": "some/model", "revision": "a" * 40, "dtype": "bfloat16"}
STUDIES = {
    "replay": {
        "methods": ["full_kv", "no_think", "kivi@2bit", *(f"{name}@256" for name in EVICTING)],
        "perturb": ["middle", "wrong_chain"],
        "seeds": [0, 1],
    },
    "rag": {
        "protocol": "rag",
        "methods": ["full_kv", "kv_quant@4bit", "kv_quant@8bit"],
        "questions": [row | {"passages": ["1 2 3", "4 5"]} for row in QUESTIONS],
    },
    "options": {
        "methods": ["full_kv", "tova@4+e2e", "snapkv@16", "int4"],
        "options": {"snapkv": {"window": 4}},
        "checkpoints": {"int4": WEIGHTS | {"model": "some/model-int4"}},
        "perturb": ["end"],
        "claim_format": "task",
        "protect_closing": True,
        "thinks": True,
    },
}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("replay", "f87837bce262a7550230a432d1401626"),
        ("rag", "cb4f4ace4e454e7b7d418f5578bb02da"),
        ("options", "a48b6e11014e51bd617d2c878fa10c51"),
    ],
)
def test_a_stored_study_keeps_its_keys(tmp_path, name, expected):
    study = Context(study_in(tmp_path, **WEIGHTS, **STUDIES[name]).folder)
    with study.open() as db:
        setup = Setup(study, db, may_download=False)
        outputs = {id: setup.work_key(output) for id, output in setup.output_by_id.items()}
        traces = [setup.trace_key(instance) for instance in setup.instances]
        assert digest([outputs, traces, setup.calibration_key(setup.own)]) == expected


def test_a_seed_keeps_its_random_numbers():
    draws = [TokenStream(7, part, 1, ()).draw for part in (TRACE, ANSWER)]
    assert draws == [0.625095466604667, 0.7701409510034741]
