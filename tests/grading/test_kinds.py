"""Kinds of reply that are easily misread, each beside its near misses. All are made up.

A case is an output, a reference and, for some, the question.
"""

import pytest

from judgekit.grading import grade, grader_for
from judgekit.grading.comparing import same_answer, wrong_answer

JARS = "A crate holds 9 jars. How many jars are in 4 crates?"
TRAM = "A tram has 20 seats and 7 are taken. How many are free?"
CELL = "Which part makes ATP?\nA. Ribosome\nB. Mitochondrion\nC. Nucleus\nD. Lysosome"
YEARS = "When was it built?\nA. c. 1900\nB. 1950\nC. 1975\nD. 2000"
NEXT_QUESTIONS = [
    *("Question:", "Q:", "Q2:", "Question 2:", "**Question:**", "**Question**:", "### Question\n"),
    *("[Question]", "Problem:", "Problem 7.", "Exercise 3:", "Next question:", "QUESTION:"),
    *("User:", "Human:", "### Instruction:\n", "<|im_start|>user\n", "[INST]", "Frage:"),
    *("Question :", "Pregunta:", "Вопрос:", "问题\uff1a", "質問\uff1a", "질문:", "Swali:", ""),
    *("Q.", "Example 2:"),
]
BY_RULE = ["#### {}", "The answer is {}.", r"So \boxed{{{}}}", "That makes {} in all.", "{}"]


def run_on(heading, form):
    return f"{form.format(36)}\n\n{heading} {TRAM}\nAnswer: {form.format(13)}"


RIGHT = {
    "runs on": [
        *((run_on(heading, BY_RULE[1]), "36") for heading in NEXT_QUESTIONS),
        *((run_on("Question:", form), "36", JARS) for form in BY_RULE),
        (f"#### 36\n\n{TRAM}\n20 - 7 = 13\n#### 13", "36"),
        (f"The answer is 36. Question: {TRAM} The answer is 13.", "36"),
        (f"The answer is 36.\r\n\r\nQuestion: {TRAM}\r\nThe answer is 13.", "36"),
        (f"Let's think step by step. 9 * 4 = 36. The answer is 36.\n\nQ: {TRAM}\nA: 13", "36"),
        (f"Let's think step by step. 9 * 4 = 36.\n\nQ: {TRAM}\nA: 13", "36"),
        (f"Question: {JARS}\nAnswer: 36\n\nQuestion: {TRAM}\nAnswer: 13", "36"),
        (f"Question: {JARS}\nAnswer: 36\n\nQuestion: {TRAM}\nAnswer: 13", "36", JARS),
        (f"Q: {TRAM}\nA: 13\n\nQ: {JARS}\nA: 36\n\nQ: What is 2 + 5?\nA: 7", "36", JARS),
        (f"#### 36\n\nQuestion: {JARS.replace('4', '5')}\n#### 45", "36", JARS),
        ("Oslo\n\nQ: What is the capital of Peru?\nAnswer: Lima", "Oslo", "Capital of Norway?"),
        (" B\n\nQuestion: Which is a gas?\nA. Tin\nB. Oak\nC. Neon\nAnswer: C", "B", CELL),
        ("Die Antwort ist 36.\n\nFrage: Wie viel ist 6 + 7?\nDie Antwort ist 13.", "36"),
        ("答案是36。\n问题\uff1a6加7是多少\uff1f\n答案是13。", "36"),
        (f"<think>9 * 4</think>36\n\nQuestion: {TRAM}\n<think>20 - 7</think>#### 13", "36"),
    ],
    "does not run on": [
        ("**Step 1: Read the task.**\n\nQuestion: How many in 4?\nAnswer: 36", "36"),
        ("Answer: 30\nProblem: that forgets 6 jars.\nSo the answer is 36.", "36"),
        ("Thought: look it up.\nQuestion: Where?\nAnswer: Oslo", "Oslo"),
        (f"Question: {JARS}\nAnswer: 36", "36"),
        (f"Sure! I can help with that.\n\n**Problem:** {JARS}\n\n**Answer:** 36", "36"),
        (f"This is a multiplication.\n\nQuestion: {JARS}\nAnswer: 36", "36"),
        (f"We have 9 jars.\n\nQuestion: {JARS}\nAnswer: 36", "36", JARS),
        ("Given: 9 jars a crate\nQuestion: the jars in 4 crates\nAnswer: 36", "36"),
        ("Given:\n- 9 jars a crate\n- 4 crates\n\nQuestion: How many jars?\nAnswer: 36", "36"),
        (f"The answer is 13.\nWait, let me read it again.\n\nQuestion: {JARS}\nAnswer: 36", "36"),
        (f"The answer is 13.\n\nQuestion: {JARS}\nI misread it. The answer is 36.", "36"),
        (f"The answer is 13.\n\nQuestion: {JARS}\nThe answer is 36.", "36", JARS),
        ("#### 13\nIs that really right, given that there are 4 crates?\nNo.\n#### 36", "36"),
        ("Question 1: How many a crate?\nAnswer: 9\nQuestion 2: And in 4?\nAnswer: 36", "36"),
        ("Q: What does one hold?\nA: 9\nQ: What is 9 times 4?\nA: 36", "36", JARS),
        ("The charge is 9 * 4.\nQ = 36", "36"),
        ("P: 9 jars\nQ: 4 crates\nThe answer is 36.", "36"),
        ("It is 13. That leaves one question: did I add? I did. The answer is 36.", "36"),
    ],
    "several letters": [
        *(
            (f"ANSWER: {given}", "B,D")
            for given in ("D and B", "B, D", "BD", "B D", "B & D", "b, d")
        ),
        *(("Answer: A, C", wanted) for wanted in ("A,C", "C, A", "A and C", "AC", "A;C", "(A)(C)")),
        ("The correct answers are (A) and (C).", "A,C"),
        ("The correct options are A, B, and D. Option C is wrong.", "A,B,D"),
        ("The answer is both A and C, because B and D are gases.", "A,C"),
        (r"\boxed{A, C}", "A,C"),
        (r"\boxed{\text{A and C}}", "A,C"),
        (r"So \boxed{A} and \boxed{C}.", "A,C"),
        ("**Answer:** **A** and **C**", "A,C"),
        ("Answer: A. Ribosome, C. Nucleus", "A,C"),
        ("The correct answers are:\n- A. Ribosome\n- C. Nucleus\n\nB makes ATP.", "A,C"),
        ("A and C are correct, while B and D are not.", "A,C"),
        ("A is correct. B is wrong. C is correct.", "A,C"),
        ("A. correct\nB. incorrect\nC. correct\nD. not correct", "A,C"),
        ("Answer: A, B\nNo, I slipped. Answer: A, C", "A,C"),
        ("Answer: A, C, I think.", "A,C"),
        ("答案\uff1aA、C", "AC"),
        ("故选ACD。", "ACD", CELL),
        ("C, A", "A,C"),
        ('Answer: ["A", "C"]', "A,C"),
        ("Answer: A, C", '["A", "C"]'),
        ("Answer: C", '["A", "C"]'),
        ("It aired on ABC in 1990.", "ABC"),
        ("It aired on A&E.", "A&E"),
    ],
    "exclamation mark": [
        *((f"The answer is {given}", "17") for given in ("17!", "17!!", "**17**!", "**17!**")),
        *((f"The answer is {given}", "17") for given in ("$17$!", "17! Well done.", "17! 🎉")),
        ("She has 17!", "17"),
        ("the answer is 17! hope that helps", "17"),
        ("<answer>17!</answer>", "17"),
        ("#### 17!", "17"),
        ("答案是17\uff01", "17"),
        ("La réponse est 17 !", "17"),
        ("The answer is 25000!", "25000"),
        ("The answer is 3/4!", "0.75"),
        ("The answer is x + 1!", "1+x"),
        ("The answer is seven!", "7"),
        ("The answer is B!", "B"),
        ("The answer is 5!", "120"),
        ("The answer is 5!", "5!"),
        ("The answer is 120.", "5!"),
        ("There are 5! ways.", "120"),
        ("The answer is 5! = 120.", "120"),
        (r"\boxed{5!}", "120"),
    ],
    "decimal commas and grouped thousands": [
        ("Das sind 3,6 Liter.", "3.6"),
        ("La respuesta es -0,125.", "-0.125"),
        ("Die Antwort ist 2,50 €.", "2.5"),
        ("Die Antwort ist 1.234,5.", "1234.5"),
        ("Die Antwort ist 1.234.567.", "1234567"),
        ("Die Antwort ist 1.234.", "1234"),
        ("Die Antwort ist 1,234.", "1.234"),
        ("Die Antwort ist 1,234.", "1234"),
        ("Die Antwort ist 3,6!", "3.6"),
        ("Ответ: 12,5 %", "12.5"),
        (r"\boxed{3{,}6}", "3.6"),
        (r"Also \(3,6\).", "3.6"),
        ("Die Antwort ist 12,5.", "12.3 to 14.5"),
        ("The answer is 13.", "12,3 to 14,5"),
        *(
            (f"La réponse est 4{gap}815.", "4815")
            for gap in (" ", "\u00a0", "\u2009", "\u202f", "'")
        ),
        ("Il reste 1 234 567,89 euros.", "1234567.89"),
        (r"\boxed{4\ 815}", "4815"),
        ("The answer is 1,23,456.", "123456"),
        ("The answer is 3.6.", "3,6"),
        ("Es sind 3,60 Liter.", "3,6"),
        ("The answer is 4815.", "4 815"),
        ("Il y a 4 815 habitants.", "4815 habitants"),
        ("The answer is 1,234.", "1234"),
        (r"\boxed{6,3}", "3, 6"),
        ("The point is (3,6).", "(3, 6)"),
        ("In 2019 500 came.", "500"),
        ("Step 2 300 are left.", "300"),
    ],
    "inequality for an interval": [
        *((rf"\boxed{{{given}}}", r"[3, \infty)") for given in (r"3 \le k", "k >= 3", "k ≥ 6/2")),
        ("The answer is k ≥ 3.", r"[3, \infty)"),
        ("The answer is all k >= 3, since 2 fails.", "[3, ∞)"),
        (r"So it holds for $k \geq 3$.", r"[3,+\infty)"),
        ("The answer is [3, ∞).", r"[3, \infty)"),
        (r"\boxed{k \in [3, \infty)}", r"[3, \infty)"),
        (r"\boxed{\{x \mid x \ge 3\}}", r"[3, \infty)"),
        (r"\boxed{-2 < x \leq 5}", "(-2, 5]"),
        (r"\boxed{5 \ge x > -2}", r"\left(-2, 5\right]"),
        (r"\boxed{x > -2 \text{ and } x \le 5}", "(-2, 5]"),
        (r"\boxed{0 \le x \le 1}", "[0, 1]"),
        (r"\boxed{0 \le x \le 1}", "$[0, 1]$"),
        (r"\boxed{x < \frac{1}{2}}", r"(-\infty, 0.5)"),
        (r"\boxed{x > 1 + \sqrt{2}}", r"(\sqrt{2}+1, \infty)"),
        (r"\boxed{x > 3 \text{ or } x < 1}", r"(-\infty, 1) \cup (3, \infty)"),
        (r"The answer is $x < 1$ or $x > 3$.", r"(-\infty, 1) \cup (3, \infty)"),
        (r"So \boxed{x < 1} or \boxed{x > 3}.", r"(-\infty, 1) \cup (3, \infty)"),
        (r"\boxed{x \neq 2}", r"(-\infty, 2) \cup (2, \infty)"),
        (r"\boxed{[3, \infty)}", r"x \ge 3"),
        ("The answer is 3 <= x.", "x >= 3"),
        ("The point is (1, 2).", "(1,2)"),
    ],
    "a list that is the answer": [
        *((given, "[3, 8, 1]") for given in ("[3,8,1]", "Answer: 3, 8, 1", "It prints [3 8 1].")),
        (r"\boxed{\left[3, 8, 1\right]}", "[3, 8, 1]"),
        ("From [1, 8, 3] we get:\n```python\n[3, 8, 1]\n```", "[3, 8, 1]"),
        ("Answer: f([1, 8, 3]) == [3, 8, 1]", "[3, 8, 1]"),
        ("It returns [3, 8, 1], which has 3 items.", "[3, 8, 1]"),
        ("The output is [3.0, -8.0, 1.5]", "[3, -8, 1.5]"),
        ("The output is [3, 8]", "[3, 8]"),
        ("The output is [5]", "[5]"),
        ("Output: [3, 8, 1]\nThe input was [1, 8, 3].", "[3, 8, 1]"),
        ("The output is [[1, 2], [3, 4]]", "[[1, 2], [3, 4]]"),
        ("The output is [(1, 2), (3, 4)]", "[(1, 2), (3, 4)]"),
        ("The output is [True, False]", "[true, false]"),
        ("""The output is ["ab", "cd"]""", "['ab', 'cd']"),
        ("The output is ['a', 'b']", "['a', 'b']"),
        ("The output is ['1', '2', '3']", "['1', '2', '3']"),
    ],
    "a list of alternatives": [
        ("It is Oslo [1, 2].", '["Christiania", "Oslo"]'),
        ('["Oslo"]', '["Christiania", "Oslo"]'),
        ("The answer is 8.", '["3", "8", "1"]'),
        ("From [1, 2] we get 7.", "[6, 7]"),
        ("Since x > 3, we get 7.", "[6, 7]"),
        ("Die Antwort ist 6,5.", "[6.5, 7]"),
        ("In 1992, 1990 and 1991.", "[[1990], [1991], [1992]]"),
    ],
    "a small letter": [
        *((given, "C") for given in ("c) 12", "(c) 12", "**c. 12**", "Answer: c. 12", "c: 12")),
        ("The answer is (c) twelve.", "C"),
        ("The answer is option c.", "C"),
        ("I pick c) twelve.", "C"),
        *((given, "C") for given in ("c.12", "c - 12", "It is c) 12")),
        (r"\boxed{\text{c. 12}}", "C"),
        ("a. Ribosome", "A", CELL),
        ("b) Mitochondrion\n\nIt has a folded membrane.", "B", CELL),
        ("It has a folded membrane.\n\nb) Mitochondrion", "B"),
        ("The answer is a mitochondrion.", "B", CELL),
        ("c. 1900", "A", YEARS),
        ("(a) We add.\n(b) We halve.\nThe answer is D.", "D"),
    ],
    "maths that looks like text": [
        (r"\boxed{ba}", "ab"),
        ("The answer is 4yx.", "4xy"),
        ("The answer is -y + x.", "x-y"),
        ("So the ratio is a/b.", "a/b"),
        (r"\boxed{\frac{a}{b}}", "a/b"),
        (r"\boxed{\frac{n(n-1)}{2}}", "n(n-1)/2"),
        (r"\boxed{\ln(2)}", "ln 2"),
        (r"\boxed{\infty}", "∞"),
        (r"\boxed{3, 2}", "2 or 3"),
        ("The answer is n!", "n!"),
        ("The answer is n.", "n"),
        ("The ratio is 3:4.", "3:4"),
        ("It starts at 10:30 sharp.", "10:30"),
        ("It was the 3rd.", "3rd"),
        ("Answer: 5km", "5km"),
        ("It takes O(n log n) time.", "O(n log n)"),
        ("It is 6.02 x 10^23.", "6.02 x 10^23"),
    ],
    "rivals after the choice": [
        (f"{choice}{rivals}", "B", *question)
        for choice in (
            *("The answer is B. ", "B. ", "B is correct. ", "It's B. ", "I'd go with (B). "),
            *("**B**\n\n", "B, because it has cristae. ", "The mitochondrion (B) does this. "),
            "Option B fits best. ",
        )
        for rivals in (
            "Option A makes proteins, and option C stores DNA.",
            "If it asked about DNA, the answer would be C.",
            "The answer would be C only in a question on DNA.",
            "A common wrong answer is C.",
            "Some might choose C, but that stores DNA.",
            "**Option A** is wrong. **Option C** doesn't make ATP.",
            "The other options do other work: the ribosome (A) builds, the nucleus (C) stores.",
            "Why not the others?\n- A: builds proteins\n- C: stores DNA\n- D: digests",
            "The nucleus (C) is tempting. D can be ruled out.",
            "C is correct only for DNA.",
            "A ribosome (A) would build, and a nucleus (C) would store.",
            "The answer is (C) only if DNA is meant.",
        )
        for question in ((), (CELL,))
    ],
    "a choice after its rivals": [
        ("A leak (A) is possible. The answer is B because the level would fall if it leaked.", "B"),
        ("A leak (A) is possible. If it leaked the level would fall, so the answer is B.", "B"),
        ("A leak (A) is possible. I pick B, which would hold even if it were cold.", "B"),
        ("The answer is A. Wait, that is wrong. The answer is B.", "B"),
        ("Option A makes proteins. Option C stores DNA. That leaves B.", "B"),
        ("Some might choose A, but the answer is B.", "B"),
        ("Option A is tempting. If I had to choose, the answer would be B.", "B"),
        ("The ribosome (A) is small. The other options are large. So it is (B).", "B"),
        ("If ATP is meant, the answer would be B.", "B"),
        ("It's A. Actually, no, it is B.", "B"),
    ],
}
NOT_RIGHT = {
    "runs on": [
        *((run_on("Question:", form), "13", JARS) for form in BY_RULE),
        ("I do not know.\n\nQuestion: Which is a gas?\nA. Tin\nB. Neon\nAnswer: B", "B", CELL),
        ("Bergen\n\nQ: Where is the Storting?\nA: Oslo", "Oslo"),
    ],
    "several letters": [
        *((f"ANSWER: {given}", "A,C") for given in ("B, C", "A", "C", "A, B, C", "A or C", "ABC")),
        *((f"ANSWER: {given}", "AC") for given in ("A, B, C", "C", "ACD")),
        *((f"ANSWER: {given}", "B") for given in ("B, C", "B & C", "BC", "A and B")),
        ("A and C are wrong.", "A,C"),
        (r"So \boxed{A} and \boxed{C}.", "C"),
        ("I considered A and C. The answer is B.", "A,C"),
        ("A. Ribosome\nB. Mitochondrion\nC. Nucleus", "A,B,C"),
        ("Answer: B, C", '["A", "C"]'),
    ],
    "exclamation mark": [
        *((given, "5") for given in (r"\boxed{5!}", "The answer is $5!$.", "There are 5! ways.")),
        *((given, "5") for given in ("The answer is 5!.", "The answer is 5! = 120")),
        ("The answer is 17!", "18"),
        ("The answer is 25000!", "7"),
        ("The answer is 5.", "5!"),
    ],
    "decimal commas and grouped thousands": [
        *(("Das sind 3,6 Liter.", wanted) for wanted in ("3", "6", "36")),
        *(("Il en reste 4 815.", wanted) for wanted in ("4", "815", "4.815")),
        *((f"The answer is {given}.", "3.6") for given in ("3, 6", "(3,6)", "3,6,9", "[3,6]")),
        ("The answer is 1,234.", "1.234"),
        ("The answer is 1.234.", "1234"),
        ("The answer is 0,125.", "125"),
        ("The answer is 3.6.", "3, 6"),
        ("The answer is 4 81.", "481"),
        ("She has 3 100-dollar bills.", "3100"),
        ("Die Antwort ist 12,1.", "12 to 12.05"),
    ],
    "inequality for an interval": [
        *(
            (rf"\boxed{{{given}}}", r"[3, \infty)")
            for given in (
                "k > 3",
                r"k \le 3",
                r"k \ge 4",
                "3",
                r"2k \ge 3",
                r"3 \le k < 9",
                "k = 3",
            )
        ),
        *(
            (rf"\boxed{{{given}}}", "(-2, 5]")
            for given in ("-2 < x < 5", r"-2 \le x \le 5", r"-2 \le x < 5", r"x > -2, y \le 5")
        ),
        (r"\boxed{x > -2 \text{ or } x \le 5}", "(-2, 5]"),
        (r"\boxed{x < 1}", r"(-\infty, 1) \cup (3, \infty)"),
        ("The answer is k + 1 ≥ 3.", r"[3, \infty)"),
        ("The answer is k ≥ 3n.", r"[3, \infty)"),
        ("So 0 < x < 1.", "[0, 1]"),
        (r"\boxed{(0, 1)}", "[0, 1]"),
        (r"\boxed{(3, \infty)}", r"x \ge 3"),
        (r"\boxed{k \ge 3}", "3"),
        (r"\boxed{y \ge 3}", r"x \ge 3"),
    ],
    "a list that is the answer": [
        *(
            (f"The output is {given}", "[3, 8, 1]")
            for given in ("[1, 8, 3]", "[3, 8]", "[3, 8, 1, 1]", "[9, 9, 1]", "8", "[]", "1, 8, 3")
        ),
        ("Answer: 1, 3, 8", "[3, 8, 1]"),
        ("From [3, 8, 1] we get [1, 3, 8].", "[3, 8, 1]"),
        ("The output is [8, 3]", "[3, 8]"),
        ("The output is [[1, 3], [2, 4]]", "[[1, 2], [3, 4]]"),
        ("The output is ['cd', 'ab']", "['ab', 'cd']"),
        ("The output is ['ab', 'zz']", "['ab', 'cd']"),
        ("The output is ['b', 'a']", "['a', 'b']"),
    ],
    "a small letter": [
        *((given, "A") for given in ("a dog", "The answer is a gas.", "a.m. is the morning")),
        ("e.g. a gas", "E"),
        ("i.e. twelve", "I"),
        ("b. 12", "C"),
        ("c. 1900", "C", YEARS),
        ("The answer is (a) 12 and (b) 5.", "A"),
        ("a) We add.\nb) We halve.", "A"),
        ("a) We add.\nb) We halve.", "B"),
    ],
    "maths that looks like text": [
        *((rf"\boxed{{{wanted} + 1}}", wanted) for wanted in ("n", "ab", "2h", "4xy", "xyz", "R")),
        *((f"The sum is {wanted} + 1.", wanted) for wanted in ("n", "4xy", "a/b", "x-y", "|x|")),
        (r"\boxed{x+y}", "x-y"),
        (r"\boxed{x}", "-x"),
        (r"\boxed{n}", "n!"),
        (r"\boxed{2 \sin x}", "sin x"),
        (r"\boxed{3:4:5}", "3:4"),
        (r"\boxed{3}", "±3"),
        (r"\boxed{-5 N}", "5 N"),
        (r"\boxed{O(n^2)}", "O(n)"),
    ],
}


def outcomes(cases):
    return [
        (output, reference, grade(output, reference, question="".join(question)))
        for output, reference, *question in cases
    ]


@pytest.mark.parametrize("kind", RIGHT)
def test_right_answers(kind):
    assert [case for case in outcomes(RIGHT[kind]) if case[2].outcome != "right"] == []


@pytest.mark.parametrize("kind", NOT_RIGHT)
def test_near_misses(kind):
    assert [case for case in outcomes(NOT_RIGHT[kind]) if case[2].outcome == "right"] == []


@pytest.mark.parametrize(
    ("grader", "references"),
    [
        ("math", ["x-y", "a/b", "n!", "5!", "|x|", "-x", "4xy", "2abc", "x_1", "±3", "∞", "x≥3"]),
        ("math", ["sin x", "ln 2", "(a, b)", "n(n-1)", "2 or 3", "4 815", "3,6", "θ"]),
        ("math", ["x < 1 or x > 3", "(-inf, 2]", "1/x", "abc + 1", "2π", "x²", "[3, 8, 1]"]),
        ("choice", ["A,C", "B and D", "(A)(C)", "a, c", "A、C"]),
        ("contains", ["ABC", "A&E", "AC/DC", "x-ray", "e-mail", "3rd", "Wham!", "n/a", "w/o"]),
        ("contains", ["1914 and 1918", "U2", "4x4", "R2-D2", "snake_case", "B-52", "9 a.m."]),
    ],
)
def test_auto_tells_maths_and_letters_from_text(grader, references):
    assert [one for one in references if grader_for(one, "auto") != grader] == []


def test_a_token_limit_in_the_invented_part_leaves_the_answer_whole():
    output = f"That makes 36.\n\nQuestion: {TRAM}\nAnswer: We take 20 -"
    assert grade(output, "36", cut_off=True).outcome == "right"


def test_the_answer_is_stored_as_it_was_read():
    outputs = ["The answer is 17!", "Die Antwort ist 3,6.", "Il y a 4 815."]
    assert [grade(output, "2").answer for output in outputs] == ["17", "3.6", "4815"]
    assert grade("ANSWER: D and B", "A,C").answer == "B, D"


@pytest.mark.parametrize("reference", ["A,C", "[3, 8, 1]", r"[3, \infty)", "4 815"])
def test_a_wrong_answer_can_be_made_up(reference):
    wrong = grade(f"Answer: {wrong_answer(reference, 'auto', [], [], seed=0)}", reference)
    assert wrong.outcome == "wrong" and same_answer(wrong, wrong)


@pytest.mark.parametrize(
    ("output", "reference"),
    [(r"\boxed{xyz + 1}", "xyz"), ("Answer: C, A", "AC"), (r"\boxed{n + 1}", "F(word)")],
)
def test_a_stored_grader_can_grade_again(output, reference):
    first = grade(output, reference)
    assert grade(output, reference, grader=first.grader) == first


@pytest.mark.parametrize("grader", ["auto", "math", "contains"])
def test_a_long_list(grader):
    numbers = list(range(200))
    assert grade(f"Answer: {numbers}", str(numbers), grader=grader).outcome == "right"
    assert grade(f"Answer: {numbers[::-1]}", str(numbers), grader=grader).outcome == "wrong"
