"""Grades of what reasoning models write. All of these outputs are made up."""

import json
from pathlib import Path

import pytest

from judgekit.degeneracy import degeneracy
from judgekit.grading import grade
from judgekit.thinking import MARKERS, after_thinking, continuation, parts_of

CASES = Path(__file__).with_name("cases.jsonl").read_text(encoding="utf-8").splitlines()
DOTS = "\n\n." * 9000
QUESTION = "Which organ fails?\nA. The liver\nB. Kidney, as in Type A.\nC. Lung\nD. Both eyes"


@pytest.mark.parametrize("case", list(map(json.loads, CASES)), ids=lambda case: case["kind"])
def test_known_kinds(case):
    assert (grade(case["output"], case["reference_answer"]).outcome == "right") == case["right"]


@pytest.mark.parametrize("opening, closing", [*MARKERS, ("<r>", "</r>")])
def test_every_reader_agrees_where_a_thought_ends(opening, closing):
    own = ("<r>", "</r>")
    for start in (opening, ""):
        text = f"{start}The answer is 3.{closing}It is 4.<|im_end|>"
        assert continuation(text, own) == after_thinking(text, own) == "It is 4."
        assert parts_of(text, own).thought == "The answer is 3."
        assert grade(text, "4", thinking=own).outcome == "right"
    assert grade(f"{opening}The answer is 3.", "3", thinking=own).outcome == "no answer"


@pytest.mark.parametrize(
    "text, kind",
    [
        ("We add them." + " Wait, let me check that again." * 12, "loop"),
        ("".join(f"Then we can sell {n} books at a loss. " for n in range(90)), "loop"),
        ("Try 2." + DOTS, "loop"),
        (" <|endoftext|>", "empty"),
        ("<think>It is 4.</think>\n", "empty"),
        ("<think>It may be 4.", "unfinished_thought"),
        ("The digits are 1, 1, 1, 1, 1 and 1.", None),
        (Path(__file__).parents[2].joinpath("docs/settings.md").read_text(encoding="utf-8"), None),
    ],
    ids=range(8),
)
def test_degenerate_outputs(text, kind):
    assert degeneracy(text, parts_of(text)) == kind


@pytest.mark.parametrize(
    "output, answer, rule",
    [
        ("The count is \\boxed{9}." + DOTS, "9", "box"),
        ("Try x = 9 in it." + DOTS, None, None),
        ("So \\boxed{9}</think>To begin" + DOTS, "9", "end of thought"),
        ("So \\boxed{9}</think><think>To begin, 3", "9", "end of thought"),
        ("So \\boxed{8}</think>It is 9.", "9", "only value"),
        ("\\boxed{8}. No, I slipped. The answer is 9.", "9", "phrase"),
        ("From 3 we get 6.\nAdding 3 makes 9.", "9", "last value"),
        ("From 9 we get $\\frac{9 \\mathrm{~J", None, None),
    ],
    ids=range(8),
)
def test_the_rule_is_recorded(output, answer, rule):
    found = grade(output, "9")
    assert (found.answer, found.rule) == (answer, rule)


@pytest.mark.parametrize(
    "output, letter",
    [
        ("\\boxed{\\text{C. Lung}}", "C"),
        ("\\boxed{\\textbf{(D) }\\text{Both eyes}}", "D"),
        ("After all that, the answer is the lung.", "C"),
        ("Option A is wrong, and so is B. I choose D.", "D"),
        ("Die Antwort ist B.", "B"),
        ("La respuesta correcta es la C.", "C"),
        ("答案\uff1aD", "D"),
        ("정답은 B입니다.", "B"),
        ("A doctor would know. I do not.", None),
        ("The answer is (B) and (D).", None),
        ("The charge is 4.5 C here.", None),
    ],
)
def test_choices(output, letter):
    assert grade(output, "C", question=QUESTION).answer == letter


@pytest.mark.parametrize(
    "output, reference, is_right",
    [
        ("\\boxed{10^{-20}}", "10^{-21}", False),
        ("\\boxed{0.3334}", "\\frac{1}{3}", False),
        ("\\boxed{2x + 3y = 6}", "6", False),
        ("The answer is 2√3.", "2\\sqrt{3}", True),
        ("The answer is x² + 1", "x^2+1", True),
        ("The answer is 45°.", "45^\\circ", True),
        ("\\boxed{25\\%}", "25", True),
        ("So \\boxed{2} and \\boxed{-3}.", "-3, 2", True),
        ("So \\boxed{2} and \\boxed{-3}.", "-3", False),
        ("\\boxed{\\text{East}}", "\\text{east}", True),
        ("For troubled-wait: 888", "888", True),
    ],
)
def test_maths(output, reference, is_right):
    assert (grade(output, reference).outcome == "right") == is_right
