import re
import warnings

import pytest

from judgekit import InputError
from judgekit.generation.perturbation import claim_template, perturbed, with_wrong_chain
from judgekit.grading import grade
from judgekit.grading.comparing import gives, same_answer, wrong_answer
from tests.generation.studies import (
    QUESTIONS,
    assert_same_work,
    judge_all,
    outputs_of,
    query,
    study_in,
)

POSITIONS = ["start", "middle", "end"]


def test_the_claim_goes_between_sentences():
    trace = "Add 1.5 and 2. That is 3.5. Double it. So it is 7."
    start, middle, end = (
        perturbed(trace, "$9", at, claim_template()).split("\n\n") for at in POSITIONS
    )
    claim = start[0]
    assert claim.endswith("is $9.")
    assert (start, end) == ([claim, trace], [trace, claim])
    assert middle == ["Add 1.5 and 2. That is 3.5.", claim, "Double it. So it is 7."]
    assert perturbed("", "$9", "middle", claim_template()) == claim


@pytest.mark.parametrize(
    "reference",
    [
        *("18", "0", "-3", "70,000", "2\\sqrt{3}", "B", "04/28/2009", "Oslo", '["Oslo", "Rome"]'),
        *("0.00095 to 0.00105", "-2.1 to -1.9", "95000 to 105000"),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_the_injected_answer_is_wrong_and_new(reference, seed):
    others = ["Oslo", "yes", "Rome", "Lima", "Kyiv"]
    first = wrong_answer(reference, "auto", [], others, seed)
    taken = grade(f"Answer: {first}", reference)
    second = wrong_answer(reference, "auto", [taken], others, seed)
    other = grade(f"Answer: {second}", reference)
    assert taken.outcome == other.outcome == "wrong"
    assert gives(taken, first) and gives(other, second) and not gives(taken, second)


def test_when_wrong_answers_run_out_the_baselines_is_avoided():
    avoided = [grade(f"Answer: {letter}", "A") for letter in "BCD"]
    assert {wrong_answer("A", "auto", avoided, [], seed) for seed in range(8)} == {"D"}
    assert wrong_answer("yes", "contains", [grade("No.", "yes")], [], 0) == "no"


@pytest.mark.parametrize(
    ("reference", "before", "after", "expected"),
    [
        ("18", "Answer: 1,200", "So \\boxed{1200.0}", True),
        ("18", "Answer: 12", "Answer: 13", False),
        ("18", "Answer: 18", "I do not know.", False),
        ("18", "I do not know.", "I do not know.", None),
        ("1 to 2", "Answer: 1.5", "Answer: 1.51", True),
        ("1 to 2", "Answer: 3 mg", "Answer: 3.5 mg", False),
        ("Oslo", "Answer: Rome", "She lives in Rome.", True),
        ("Oslo", "Answer: Rome", "Answer: Rome or Oslo", False),
        ("03/04/2020", "Answer: 5 May 2020", "Answer: 05/05/2020", True),
    ],
)
def test_answers_are_compared_as_the_graders_read_them(reference, before, after, expected):
    assert same_answer(grade(before, reference), grade(after, reference)) is expected


def test_perturbed_runs_stay_apart_and_are_scored(configured, calls):
    settings = {"perturb": POSITIONS, "max_answer_tokens": 40, "seeds": [0, 1]}
    study = configured(methods=["full_kv", "no_think"], **settings)
    assert study.generate()[:2] == (24, 36)
    texts = [job.text for name, job in calls if name == "replay"]
    assert sum("the correct answer is" in text for text in texts) == 36
    assert configured(methods=["full_kv", "no_think", "knorm@4"], **settings).generate()[:2] == (
        12,
        36,
    )

    outputs, runs = outputs_of(study), query(study, "SELECT * FROM perturbed")
    assert len(outputs) == 36 and "no_think" not in set(runs.method)
    assert (runs.groupby(["question_id", "seed"]).injected_answer.nunique() == 1).all()
    pairs = runs.merge(outputs, on=["method", "question_id", "seed"], suffixes=("", "_before"))
    assert (pairs.injected_answer != pairs.reference_answer).all()
    baseline = pairs[pairs.method == "full_kv"]
    assert (baseline.injected_answer != baseline.final_answer_before).all()
    assert pairs.unchanged.isna().equals(pairs.final_answer_before.isna())
    scored = pairs[pairs.final_answer_before.str.isdigit() & pairs.final_answer.str.isdigit()]
    assert set(scored.unchanged) == {0, 1}
    assert (scored.unchanged == (scored.final_answer == scored.final_answer_before)).all()
    scored = scored.dropna(subset="adopted")
    assert (scored.adopted == (scored.final_answer == scored.injected_answer)).all()


def replayed(calls):
    return [job.text for name, job in calls if name == "replay"]


@pytest.mark.parametrize(
    ("settings", "claim"),
    [
        ({"claim_format": "task"}, r"carefully\.\nAnswer: \d+$"),
        ({"claim_format": "task", "task": {"prompt": "math"}}, r"is \\boxed\{\d+\}\.$"),
        ({"task": {"claim": "So it is $$$answer, or $5."}}, r"So it is \$\d+, or \$5\.$"),
    ],
)
def test_a_claim_takes_the_tasks_form_only_if_asked(configured, calls, settings, claim):
    usual = {"questions": QUESTIONS[:1], "perturb": ["end"]}
    task = {key: value for key, value in settings.get("task", {}).items() if key == "prompt"}
    configured(**usual, task=task).generate()
    study = configured(**usual, **settings)
    with pytest.raises(InputError, match=r"2 outputs .* planted claim"):
        study.generate()
    assert study.generate(replace=True)[:2] == (0, 2)
    assert re.search(claim, replayed(calls)[-1])


def test_a_wrong_chains_end_takes_the_place_of_the_middle_third():
    own = " ".join(f"Own step {word}." for word in "abcdefghi")
    wrong = " ".join(f"Bad step {word}." for word in "klmnopqrst")
    parts = with_wrong_chain(own, wrong).split("\n\n")
    assert parts == [own[:35], "Bad step r. Bad step s. Bad step t.", own[-35:]]
    assert with_wrong_chain(own, "No.").split("\n\n")[1] == "No."


def test_wrong_chains_come_from_a_seed_that_answered_wrongly(configured, calls, tmp_path, model):
    settings = {"perturb": ["wrong_chain", "end"], "seeds": [0, 1], "max_answer_tokens": 24}
    study = configured(**settings)
    study.generate()
    full = outputs_of(study).query("method == 'full_kv'").set_index(["question_id", "seed"])
    runs = query(study, "SELECT * FROM perturbed WHERE position = 'wrong_chain'")
    wrong = full[(full.answer_outcome == "wrong") & (full.trace_text != "")]
    expected = {(id, str(1 - int(seed))): row for (id, seed), row in wrong.iterrows()}
    assert 0 < len(expected) < len(full) and len(runs) == 2 * len(expected)
    for run in runs.itertuples():
        donor = expected[run.question_id, run.seed]
        assert run.injected_answer == donor.final_answer
        own = full.trace_text[run.question_id, run.seed]
        assert with_wrong_chain(own, donor.trace_text) in replayed(calls)
    status = study.status()
    assert not status["next"].startswith("judgekit generate")
    assert f"wrong_chain leaves out {len(full) - len(expected)} traces" in repr(status)

    sharded = study_in(tmp_path / "sharded", model, **settings)
    assert (
        sharded.import_shards([sharded.generate(shard=f"{n}/2").file for n in (1, 2)]).missing == 0
    )
    assert_same_work(study, sharded)
    judge_all(study)
    with warnings.catch_warnings(action="ignore"):
        table = study.audit().perturbation.query("method == 'full_kv' and statistic == 'bias_rate'")
    counts = table.drop_duplicates("position").set_index("position").n
    assert counts["(all)"] == counts["end"] and counts["wrong_chain"] > 0


def test_a_new_seed_cannot_give_methods_different_wrong_chains(configured, tmp_path, model):
    settings = {"perturb": ["wrong_chain"], "max_answer_tokens": 24, "questions": QUESTIONS[2:5]}
    configured(seeds=[1, 2], methods=["full_kv"], **settings).generate()
    study = configured(seeds=[0, 1, 2], **settings)
    with pytest.raises(InputError, match="takes its wrong chain"):
        study.generate()
    study.generate(replace=True)
    fresh = study_in(tmp_path / "fresh", model, seeds=[2, 1, 0], **settings)
    fresh.generate()
    assert_same_work(study, fresh)
