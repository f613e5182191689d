import csv
import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest

from judgekit.errors import InputError, InputWarning
from judgekit.grading import GRADERS, grade, symbolic
from tests.helpers import SHARED, needs_shared

RIGHT = [
    (r"\boxed{3}. Wait... \boxed{4}", "4"),
    (r"\boxed{3}. No, the answer is 4.", "4"),
    (r"\boxed{4}. The answer is consistent with all 3 clues.", "4"),
    ("#### 72\nThat took 3 steps", "72"),
    ("#### 1. Add them\nShe has 72.", "Six dozen.\n#### 72"),
    ("**18** after 2 days", "18"),
    ("**Step 1:** She ends with 18 eggs.", "18"),
    ("The answer is 9 * 2 = 18 eggs in 2 days.", "18"),
    ("The answer is 18 (9 * 2 = 18).", "18"),
    ("**Final Answer:**\n\n$1,234.00", "1234"),
    ("Pens cost $5 and pads cost $6.", "6"),
    ("\u22125", "-5"),
    (r"\boxed{25}", "025"),
    (r"\boxed{x = 5}", "5"),
    (r"\boxed{\dfrac{1}{2}}", "0.5"),
    (r"\boxed{5 \text{ metres}}", "5 m"),
    ("The area is 12 cm^2.", "12"),
    ("50%", "0.5"),
    ("Now we get 12", "12"),
    ("It is 18. Let me know if that helps", "18"),
    ("Answer: First she buys 3.\nShe ends with 12.", "12"),
    ("0.333333", "1/3"),
    (r"\boxed{\sqrt{12}}", r"2\sqrt{3}"),
    (r"So the side is $2\sqrt{3}$.", r"\sqrt{12}"),
    ("The answer is 1 + x^2.", "x^2+1"),
    (r"\boxed{(1,2)}", "(1, 2)"),
    ("<think>It is 3.</think>It is 4.", "4"),
    (r"\boxed{3}</think>4<|im_end|>", "4"),
    ("A careful look shows (B)", "B"),
    ("I think B fits, not C.", "B"),
    ("The answer is A because (C) is too heavy.", "A"),
    ("B) Vitamin C", "(B)"),
    (r"\boxed{\text{D}}", "D"),
    ("Clearance is 14.5 mL/min/1.73 m\u00b2.", "12.3 to 14.5"),
    ('{"steps": "3 + 10", "answer": "13"}', "12.3..14.5"),
    ("-2", "-1.9 to -2.1"),
    ("From 1 May 2019, it is due on February 5th, 2020.", "02/05/2020"),
    ("Answer: 2020-02-25", "25/02/2020"),
    ("It was JOSE Marin, I believe.", "Jos\u00e9 Mar\u00edn"),
    ("It is in Bergen.", '["Oslo", "Bergen"]'),
    ("7", "[6, 7]"),
    ("Answer:\n- Ann\n- Robert", '["Ann", ["Bob", "Robert"]]'),
    ("No, they differ.", "no"),
    ("No they are not.", "no"),
    ("The answer is no because they are from different countries.", "no"),
    ("The answer is right coronary artery (B). Option A supplies the front.", "B"),
    ("The correct answer is decreased in Addison disease (B). Option D is Cushing.", "B"),
    ("The final answer is rounded to 12.5 (1 decimal place).", "12 to 13"),
    (r"The answer is given by $\frac{3}{4}$, since 3 of 4 are red.", "3/4"),
    ("At first the answer is 5. Rechecking, the correct answer is given by 7.", "7"),
    ("George H W Bush", "George H. W. Bush"),
    ("['a', None]", "['a', None]"),
    ("Both bands had a No. 1 hit, so yes.", "yes"),
    ("Facebook bought it. The answer is based on the first passage.", "Facebook"),
    ("Answer: Norway. I hope this answer is helpful!", "Norway"),
    ("Answer: 83.7\n\nThis answer is rounded to 1 decimal place.", "83.7"),
    ("Answer: B\n\nThis answer is consistent with the NMR data.", "B"),
    ("Answer: 5\nWait, that is wrong. The answer is 7 apples in all.", "7"),
    ("The answer is correct: 7, after 2 tries.", "7"),
    *((f"Answer: {title}", title) for title in ("Wait Until Dark", "Let's Dance", "Let Me In")),
    *((rf"\boxed{{18{space}\text{{eggs}}}}", "18") for space in (r"\ ", r"\;", r"\quad", "~")),
    *((rf"\boxed{{5 \text{{ {unit}}}}}", "5") for unit in ("GB", "kW", "N")),
    ("Answer: 04/28/2009", "2009-04-28 00:00:00"),
    ("April 28, 2009", "28.04.2009"),
    ("April 28, 2009", "04.28.2009"),
    ("Answer: 04.03.2020", "2020-03-04"),
    ("By J.K. Rowling.", "J. K. Rowling"),
    ("By J. K. Rowling.", "J.K. Rowling"),
    ("At McDonalds.", "McDonald's"),
    ("It is Holt's lock.", "Holt"),
    ("A lack of vitamin A.", "Vitamin A"),
    ("Lord of Rings", "The Lord of the Rings"),
    ("It is in Norway\u00b9.", "Norway"),
    ("GDP43214.85\u4ebf\u5143", "43214.85\u4ebf\u5143"),
    ("\uc11c\uc6b8\uc785\ub2c8\ub2e4", "\uc11c\uc6b8"),
    *(
        ("It is Oslo.", reference)
        for reference in (
            "['Christiania', 'Oslo']",
            "[\"King's town\" 'Christiania'\n 'Oslo']",
            '{"text": ["Oslo"], "answer_start": [177]}',
            "{'text': array(['Oslo'], dtype=object), 'answer_start': array([1], dtype=int32)}",
            '{"value": "Christiania", "aliases": ["Oslo"]}',
        )
    ),
]
WRONG = [
    (r"\boxed{2}", r"2\sqrt{3}"),
    (r"\boxed{2\sqrt{3}}", "2"),
    (r"It comes to 2\sqrt{3} in all.", "3"),
    (r"\boxed{2x}", "2"),
    (r"\boxed{3, 4}", "4"),
    ("5 cm", "5 m"),
    (r"\boxed{\sqrt{2} \text{ cm}}", r"\sqrt{2} \text{ m}"),
    ("5", "-5"),
    ("0.0000001", "0.0000002"),
    ("The answer is 2 million.", "2"),
    ("A careful look shows (B)", "A"),
    ("14.51", "12.3 to 14.5"),
    ("May 2, 2020", "02/05/2020"),
    ("A Parisian suburb", "Paris"),
    ("Not Oslo. Answer: Bergen", "Oslo"),
    ("Answer: Bergen\nOslo is too large.", "Oslo"),
    ("Yes, there is no doubt.", "no"),
    ("Yes they are, and there is no doubt.", "no"),
    ("There is no information about this.", "no"),
    *(("The passages do not say yes or no.", word) for word in ("yes", "no")),
    ("Vitamin C", "Vitamin A"),
    ("It was 40 degrees there.", "-40 degrees there"),
    ("C#", "C++"),
    ("\u0926\u093e\u0932", "\u0926\u093f\u0932"),
    (r"\boxed{2 R}", "2"),
    (r"\boxed{5 kW}", "5 kg"),
    ("Nobody knows.", '{"text": [], "answer_start": []}'),
    ("Only Ann.", '["Ann", ["Bob", "Robert"]]'),
]
NO_ANSWER = [
    (" \n", "12"),
    (r"<think>So \boxed{12}", "12"),
    ("<think>12</think>", "12"),
    ("3 * 4 = 12, and then we add the", "12"),
    ("That gives 12 +", "12"),
    ("We have 12. Now we multiply", "12"),
    (r"So \boxed{12", "12"),
    ("It cannot be known.", "12"),
    ("A hard one. I give up.", "A"),
    ("The answer is A or B.", "A"),
    ("Some time in spring.", "2020-04-01"),
    ("?!", "Oslo"),
    ("Answer: Let me think", "Oslo"),
]


@pytest.mark.parametrize(
    ("output", "reference", "outcome"),
    [(*case, "right") for case in RIGHT]
    + [(*case, "wrong") for case in WRONG]
    + [(*case, "no answer") for case in NO_ANSWER],
)
def test_outcomes(output, reference, outcome):
    result = grade(output, reference)
    assert result.outcome == outcome, result


def test_a_cut_off_output_needs_a_marked_answer():
    assert grade("So far there are 12", "12").outcome == "right"
    assert grade("So far there are 12", "12", cut_off=True)[:3] == ("no answer", None, "math")
    assert grade(r"\boxed{12}. To check, 3", "12", cut_off=True).outcome == "right"


@pytest.mark.parametrize(
    ("grader", "references"),
    [
        ("math", ["7", "5 m", "x+1", r"\pi", "$[0, 1]$"]),
        ("choice", ["C", "(c)"]),
        ("range", ["1 to 2", "-3..-1"]),
        ("date", ["01/31/2001", "3 May 2001"]),
        ("contains", ["F-16", "from 1 to 2", "40 seats", "$2.5 billion", "1990s", "C++"]),
    ],
)
def test_auto_follows_the_form_of_the_reference(grader, references):
    assert [one for one in references if grade("", one).grader != grader] == []


def test_both_text_graders_give_f1():
    assert grade("red fox", "the red hen", grader="f1")[:4] == ("right", "red fox", "f1", 0.5)
    assert grade("red fox", "the red hen")[:4] == ("wrong", "red fox", "contains", 0.5)
    assert grade("one red fox", "red hen", grader="f1").outcome == "wrong"
    assert [grade(text, "red hen").f1 for text in ("", "...", "<think>red")] == [0, 0, 0]


@pytest.mark.parametrize(
    ("output", "reference", "f1"),
    [
        ("Spiderman", "Spider-Man", 1),
        ("McDonalds", "McDonald's", 1),
        ("singer", "singer-songwriter", 0),
        ("1986-2013", "from 1986 to 2013", 0),
        ("$1,200.50 (or so)", "120050 U.S. so so", 4 / 7),
    ],
)
def test_f1_has_squads_normalisation(output, reference, f1):
    assert grade(output, reference, grader="f1").f1 == pytest.approx(f1)


@pytest.mark.parametrize(
    ("reference", "grader", "cause"),
    [
        ("1", "maths", "Did you mean 'math'"),
        ("Oslo", "math", "needs a number"),
        ("12", "choice", "needs a letter"),
        ("12", "range", "needs a range"),
        ("02/30/2020", "date", "needs a date"),
        ("?", "f1", "needs a word"),
        (" ", "auto", "empty"),
        ("[]", "auto", "empty"),
        ("[null]", "auto", "only text"),
        ('[["1"], "2"]', "math", "several required parts"),
    ],
)
def test_unusable_references(reference, grader, cause):
    with pytest.raises(InputError, match=cause):
        grade("", reference, grader=grader)


def in_thread(*arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(grade, *arguments).result()


def test_maths_works_in_a_thread():
    assert in_thread(r"\boxed{\sqrt{18}}", r"3\sqrt{2}").outcome == "right"


@pytest.mark.parametrize("call", [grade, in_thread])
def test_a_timeout_is_not_a_wrong_answer(call, monkeypatch):
    monkeypatch.setattr(symbolic, "SECONDS", 0)
    with pytest.warns(InputWarning, match="ran out of time"):
        assert call(r"\boxed{(y+1)^9}", "y^9+1")[:2] == ("no answer", "(y+1)^9")


def test_the_time_limit_stops_a_loop_that_calls_nothing(monkeypatch):
    grade(r"\boxed{(x+y+z+1)^{2}}", "x+1")  # Warm the parser, so that the time goes on expanding.
    monkeypatch.setattr(symbolic, "SECONDS", 1)
    with pytest.warns(InputWarning, match="ran out of time"):
        assert in_thread(r"\boxed{(x+y+z+1)^{900}}", "x+1").outcome == "no answer"


@pytest.mark.parametrize("answer", ["9^{9^{9^9}}", "(10^{9})!", r"\frac{1}{+}^"])
def test_an_answer_that_cannot_be_checked_is_not_wrong(answer):
    with pytest.warns(InputWarning, match="could not be checked"):
        assert grade(rf"\boxed{{{answer}}}", "7")[:2] == ("no answer", answer)


def test_plain_numbers_do_not_need_math_verify(monkeypatch):
    monkeypatch.setattr(symbolic, "equal", None)
    assert grade("It is $1,200.", "7").outcome == "wrong" and grade("1/2", "0.5").outcome == "right"


def test_a_tracer_stays_in_place_while_expressions_are_compared():
    seen, before = [], sys.gettrace()
    sys.settrace(lambda frame, event, argument: seen.append(frame.f_code.co_name))
    try:
        with patch.object(sys, "settrace", side_effect=AssertionError):
            assert grade(r"\boxed{\sqrt{50}}", r"5\sqrt{2}").outcome == "right"
    finally:
        sys.settrace(before)
    assert "equal" in seen


def test_grading_goes_on_after_its_checker_is_killed():
    checker = symbolic._checker(os.getpid())
    checker.kill()
    checker.wait()
    assert grade(r"\boxed{\sqrt{72}}", r"6\sqrt{2}").outcome == "right"


@pytest.mark.filterwarnings("ignore::judgekit.errors.InputWarning")
@pytest.mark.parametrize(
    "piece", ["9", "1,", " ", "*", "$", r"\boxed{", r"\(", "answer is ", "answer: , ", "a ", "."]
)
def test_degenerate_text_is_graded_quickly(piece):
    start = time.process_time()
    for reference in ("7", "B", "3 to 4", "2020-01-01", "Oslo"):
        result = grade(f"x{piece * 100_000}x", reference)
        assert result.outcome != "right" and result.grader in GRADERS
    assert time.process_time() - start < 10


@needs_shared
def test_public_references_match_their_own_answers():
    def rows(name):
        return map(json.loads, (SHARED / "tasks" / name).read_text("utf-8").splitlines())

    pairs = [(row["answer"], row["answer"]) for row in rows("gsm8k.jsonl")]
    pairs += [(row["answer"], row["answer"]) for row in next(rows("hotpotqa.json"))]
    for answer in (row["answer"] for row in rows("rgb.jsonl")):
        is_text = isinstance(answer, str)
        pairs.append((answer, answer) if is_text else (answer[0][0], json.dumps(answer)))
    with (SHARED / "tasks" / "medcalc.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            answer, limits = row["Ground Truth Answer"], "{Lower Limit} to {Upper Limit}"
            pairs.append((answer, answer if "/" in answer else limits.format_map(row)))
    assert [pair for pair in pairs if grade(*pair).outcome != "right"] == []


def test_an_unfinished_reply_can_be_made_to_count():
    reply = "She was born in Oslo, and then moved to the"
    assert grade(reply, "Oslo").outcome == "no answer"
    assert grade(reply, "Oslo", cut_off=True, unfinished_counts=True).outcome == "right"


def test_auto_reads_long_prose_with_a_backslash_as_text():
    assert grade("No.", "Open C:\\Users and look there. " * 30).grader == "contains"
