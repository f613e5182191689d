import pytest

from judgekit.grading import grade
from judgekit.grading.comparing import gives, same_answer, wrong_answer
from judgekit.study.generate.perturbing import perturbed
from tests.generating.studies import outputs_of, query

POSITIONS = ["start", "middle", "end"]


def test_the_claim_goes_between_sentences():
    trace = "Add 1.5 and 2. That is 3.5. Double it. So it is 7."
    start, middle, end = (perturbed(trace, "$9", at).split("\n\n") for at in POSITIONS)
    claim = start[0]
    assert claim.endswith("is $9.")
    assert (start, end) == ([claim, trace], [trace, claim])
    assert middle == ["Add 1.5 and 2. That is 3.5.", claim, "Double it. So it is 7."]
    assert perturbed("", "$9", "middle") == claim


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
    texts = [arguments[1] for name, arguments in calls if name == "replay"]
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
