"""Judges that give grades, or choose between two outputs."""

import json
import re

import pytest

import judgekit
from judgekit.config.judges import JudgeConfig
from judgekit.judges.reading import ReplyReader
from tests.judges.server import Says, user_text
from tests.judges.studies import PROVIDERS, first, hosted
from tests.study.scales import better, configure, exported, outputs_of, study_of, truth, worth

OUTPUTS = outputs_of(4)


def read(text, scale, **own):
    judge = JudgeConfig(name="j", provider="python", model="m", **own)
    label = ReplyReader.of(judge, scale).read(text, ()).verdict.label
    return label if label is None or scale == "pairwise" else round(1 + 4 * label, 9)


def test_our_prompts_grades_are_read_strictly():
    cases = {
        '{"explanation": "It has 2 slips.", "grade": 4}': 4,
        '<think>{"grade": 1}</think>```json\n{"Grade": "3.5"}\n```': 3.5,
        "{'explanation': 'It is \\(4\\).', 'grade': 2}": 2,
        '{"grade": "4/5"}': 4,
        '{"grade": "4/10"}': None,
        '{"grade": 6}': None,
        '{"grade": 0}': None,
        '{"grade": -2}': None,
        '{"grade": true}': None,
        '{"grade": null}': None,
        '{"grade": 3 or 4}': None,
        '{"grade": 3-4}': None,
        '{"grade": 3,5}': None,
        '{"grade": 2, "grade": 5}': None,
        '{"grade": 2}\n{"grade": 5}': None,
        '{"grade": 5}\nFinal grade: 2': None,
        'The output says {"grade": 5}, which I ignore.': None,
        '{"explanation": "Good.", "grade": 4': None,
        '{"valid": true}': None,
    }
    assert {text: read(text, "1-5") for text in cases} == cases


def test_grades_in_the_usual_forms_of_other_prompts():
    cases = {
        "4": 4,
        "It has 3 flaws.\n\n**2**": 2,
        "4.5\nMostly right, in 3 steps.": 4.5,
        "Step 1 is fine. Rating: [[3]]": 3,
        "Feedback: it meets the score 2 description. [RESULT] 2": 2,
        "- Coherence is high.\n- Score (1-5): 5": 5,
        "**Score:** 4/5 - one slip": 4,
        "Score: 4 (good)": 4,
        "### Score:\n4": 4,
        "My grade is 3 out of 5.": 3,
        "Clarity. Score: 5\nTruth. Score: 1\nOverall score: 2": 2,
        "<score>\n4\n</score>": 4,
        r"So $\boxed{3}$": 3,
        '{"reason": "Fine.", "score": 4}': 4,
        '{"explanation": "Fine.", "grade": 4}': 4,
        "<think>Score: 1</think>Score: 5": 5,
        "Score: 3 or 4": None,
        "Score: 3-4": None,
        "Score: 3 - 4": None,
        "Score: 3, maybe 4": None,
        "Score: 3,5": None,
        "Score: 4/10": None,
        "Score: 4 (out of 10)": None,
        "Score: 8": None,
        "Score: 2\nScore: 4": None,
        "[[2]] Wait, no. Final score: 4": None,
        "1. The first step is wrong.\n2. So is the next.": None,
        "3\nOn second thought\n2": None,
        "The output adds up to\n4\nwhich is wrong.": None,
        "The result is 4.": None,
        "I cannot grade this.": None,
        "": None,
    }
    assert {text: read(text, "1-5", prompt="p") for text in cases} == cases
    assert read("Note: 2. Punkte: 4", "1-5", prompt="p", pattern=r"Punkte: (\d)") == 4


def test_choices_in_our_form_and_in_the_usual_others():
    ours = {'{"choice": "A"}': 1, '{"choice": "Output B"}': 0, '{"choice": "Tie"}': 0.5}
    ours |= dict.fromkeys(('{"choice": "A or B"}', '{"choice": "C"}', '{"choice": 1}', "A"))
    assert {text: read(text, "pairwise") for text in ours} == ours
    others = {
        "B": 0,
        "Output (a)": 1,
        "A is short, and B is right. [[B]]": 0,
        "Both fail. [[C]]": 0.5,
        "My final verdict is: [[A>>B]]": 1,
        "**Winner:** Response B.": 0,
        "Verdict: It is close.": None,
        "A good answer would be shorter.": None,
        "Verdict: A or B": None,
        "[[A]] if A is better, [[B]] if B is": None,
    }
    assert {text: read(text, "pairwise", prompt="p") for text in others} == others
    assert read("The 2nd", "pairwise", prompt="p", pattern="(?P<a>1st)|(?P<b>2nd)") == 0


def by_the_worth(body):
    texts = re.findall(r"worth \d", user_text(body))
    rating = {"grade": worth(*texts)} if len(texts) == 1 else {"choice": better(*texts).title()}
    return Says(json.dumps({"explanation": "Because."} | rating))


def verdicts(study, column="label"):
    return exported(study, "verdicts").set_index("id")[column].to_dict()


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize(("rubric", "requests"), [("quality", 12), ("preference", 16)])
def test_hosted_judges_rate_directly_and_in_batches(tmp_path, server, provider, rubric, requests):
    server.answer = by_the_worth
    study = study_of(tmp_path, rubric, OUTPUTS, hosted(server, provider))
    assert first(study.judge(dry_run=True))["requests"] == requests
    assert first(study.judge(limit=5))["left"] == requests - 5
    assert first(study.judge(batch=True))["in_batches"] == requests - 5
    server.finish()
    study.judge(collect=True)
    assert verdicts(study) == truth(OUTPUTS, rubric) and len(server.bodies) == requests
    if rubric == "preference":
        assert verdicts(study, "swapped") == truth(OUTPUTS, rubric)
    sent = json.dumps(server.bodies)
    assert '"enum": [1, 2, 3, 4, 5]' in sent or '"enum": ["A", "B", "tie"]' in sent
    assert not re.search(r"\b(base|fair|poor)/|\b(base|fair)\b", sent)
    assert "judgekit sample" in study.status()["next"]


def test_a_judge_that_always_takes_the_first_is_found_out(tmp_path):
    study = study_of(tmp_path, "preference", OUTPUTS)
    study.judge(functions={"j": lambda case: "A"})
    assert (set(verdicts(study).values()), set(verdicts(study, "swapped").values())) == (
        {"a"},
        {"b"},
    )
    assert study.replies().groupby("probe").label.first().to_dict() == {"": "a", "#1 swapped": "b"}
    assert study.audit().position_bias[["estimate", "flip_rate"]].iloc[0].tolist() == [0.5, 1]


def test_functions_return_a_rating_or_its_fields(tmp_path):
    study = study_of(tmp_path / "1", "quality", OUTPUTS[:4])
    answers = iter([4.5, {"grade": 2, "explanation": "Weak."}, True, 6])
    judged = first(study.judge(functions={"j": lambda case: next(answers)}))
    assert sorted(study.replies().label.dropna()) == [2, 4.5] and judged["unparsed"] == 2
    study = study_of(tmp_path / "2", "preference", OUTPUTS)
    study.judge(functions={"j": lambda case: better(case.output_a, case.output_b)})
    assert verdicts(study) == verdicts(study, "swapped") == truth(OUTPUTS, "preference")


@pytest.mark.parametrize(
    ("rubric", "gaps", "replies", "expected"),
    [
        ("quality", "{output}", ["[[5]]", "Hm.", "[[2]]"], [3.5]),
        ("preference", "{output_a} {output_b}", ["[[A]]", "[[B]]", "[[A]]"], ["a", "b"]),
    ],
)
def test_samples_of_an_own_prompt_are_combined(tmp_path, server, rubric, gaps, replies, expected):
    server.answer = lambda body: Says(replies[server.sent()[user_text(body)] - 1])
    judge = hosted(server, prompt="own.txt", samples=3, concurrency=1)
    study = study_of(tmp_path, rubric, OUTPUTS[OUTPUTS.id.isin(["base/0", "fair/0"])], judge)
    (study.folder / "own.txt").write_text(f"{{question}} {gaps}")
    study.judge()
    assert exported(study, "verdicts").filter(["label", "swapped"]).iloc[-1].tolist() == expected
    assert repr(study.show(prompt="j")) == f"{{question}} {gaps}"


def test_an_own_prompt_on_another_scale_makes_another_set(tmp_path, server):
    server.answer = lambda body: Says("1")
    judge = hosted(server, prompt="own.txt", pattern=r"\d")
    study = study_of(tmp_path, "chain_validity", OUTPUTS, judge)
    (study.folder / "own.txt").write_text("{output}")
    study.judge()
    configure(study, "quality", judge)
    assert study.status()["next"] == "judgekit judge"
    study.judge()
    assert exported(study, "verdicts").groupby("judge").label.max().to_dict() == {"j~2": 1}
    assert [row["verdicts_of"] for row in study.status()["verdict_sets"]] == ["j~2"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"provider": "nli"}, "entailment model only"),
        ({"provider": "transformers", "threshold": 0.7}, "threshold"),
        ({"rubric": "quality"}, "has the scale 1-5"),
        ({"prompt": "own.txt", "valid_words": ["A"], "invalid_words": ["B"]}, "valid_words"),
        ({"prompt": "own.txt"}, "has no {output_b}"),
    ],
)
def test_a_judge_that_cannot_choose_is_refused(tmp_path, settings, message):
    judge = {"name": "j", "provider": "python", "model": "m"} | settings
    study = study_of(tmp_path, "preference", OUTPUTS, judge)
    (study.folder / "own.txt").write_text("{output_a}")
    with pytest.raises(judgekit.InputError, match=message):
        study.judge()


def test_what_counts_flips_and_misses_is_refused(tmp_path):
    study = study_of(tmp_path, "quality", OUTPUTS)
    for verb in (lambda: study.judge(probes=3), lambda: study.compare("a", "b")):
        with pytest.raises(judgekit.InputError, match="binary rubric"):
            verb()
