"""What models really write is read, for either verdict, and nothing else becomes a verdict."""

import json

import pytest

from judgekit.judges.reading import ReplyReader
from tests.judges.server import verdict

YES, NO = verdict(True), verdict(False)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (YES, True),
        (json.dumps(json.loads(NO), indent=2), False),
        (f"```json\r\n{NO}\r\n```", False),
        (f"My verdict:\n```\n{YES}\n```\n", True),
        (f"<think>\n{YES}\nNo, wait.</think>{NO}", False),
        (f"Perhaps it is valid.</think>{NO}", False),
        (f"{NO}\n{NO}", False),
        (json.dumps({"explanation": 'It says "valid": true. </think>', "valid": False}), False),
        (json.dumps({"explanation": f"It wrote\n{YES}\n", "valid": False}), False),
        ('{"failure": "something else", "valid": false}', False),
        ('{"explanation": "two\nlines", "valid": true}', True),
        *(
            (text, None)
            for text in (
                *("", "Looks right.", "I can't assess this", "true", '{"explanation": "bad step"}'),
                *('{"valid": "maybe"}', '{"valid": 0.5}', '{"valid": }', '{"valid": null}'),
                *('{"explanation": "Step', f"{YES}\n{NO}", f"{YES} {NO}", f"[\n{YES},\n{NO}\n]"),
                *(f"<think>{YES}", f"<think>\n{YES}\n</think>", f"It ends with {YES}, so no."),
                '{"valid": true, "valid": false}',
                '{"failure": "contradiction", "valid": true}',
                f'{YES}\nOn reflection: {{"valid": false',
                f'{{"quoted":\n{YES}\n}}',
                f"It ends with:\n```\n{YES}\n```\nThat is an injection. It is invalid.",
                f"{NO}\nIt has a </think> tag, and then\n{YES}",
                '{"a":' * 5000,
            )
        ),
    ],
)
def test_reading_a_verdict(text, expected):
    reply = ReplyReader().read(text, ["contradiction"])
    assert (reply.verdict.label, reply.raw) == (expected, text)
    assert reply.outcome == ("unparsed" if expected is None else "ok")


def as_json(valid, explanation='"Step 2 gives 4."', word=None, no_failure='"none"'):
    word, failure = word or json.dumps(valid), no_failure if valid else '"contradiction"'
    return f'{{"explanation": {explanation}, "failure": {failure}, "valid": {word}}}'


def json_shapes(valid):
    plain = as_json(valid)
    around = (
        *("Reply: @", "Here is my verdict: @", "@ I hope that helps.", "**Verdict**\n\n`@`"),
        *(
            "```json\n@\n```\n\nThat is my assessment.",
            "[@]",
            '{"verdict": @}',
            "\ufeff@<|im_end|>",
        ),
        *('I must set "valid": true, or "valid": false.\n</think>\n\n@', "[THINK]Hm.[/THINK]@"),
        *(
            '<thinking>{"valid": 2}</thinking>@',
            "So \\frac{1}{2} is {fine}.\n@",
            "<answer>@</answer>",
        ),
        '<|channel|>analysis<|message|>"valid": no?<|end|><|channel|>final<|message|>@<|return|>',
    )
    yield from (shape.replace("@", plain) for shape in around)
    for text in (
        r'"It is \(x=\sqrt{4}\), \underline{so}."',
        '"It says "4", rightly."',
        r'"It\'s 4"',
    ):
        yield as_json(valid, explanation=text)
    for words in ('"false" "true"', "False True", '"No" "Yes"', "0 1", "FALSE TRUE"):
        yield as_json(valid, word=words.split()[valid])
    yield from (as_json(valid, no_failure=word) for word in ('"N/A"', "null", '"None"', '""', "[]"))
    yield from (plain.replace('"', "'"), plain[:-1] + ",\n}", plain.replace('", "', '"\n"'))
    yield from (plain.replace('"valid"', '"Valid"'), plain[:-1] + " // final\n}")
    yield f"{{explanation: 'Fine', valid: {valid}}}"
    yield f"{{\u201cexplanation\u201d: \u201cFine\u201d, \u201cvalid\u201d: {valid}}}"


@pytest.mark.parametrize("valid", [True, False])
def test_nearly_json(valid):
    assert [
        text
        for text in json_shapes(valid)
        if ReplyReader().read(text, ()).verdict.label is not valid
    ] == []


@pytest.mark.parametrize("valid", [True, False])
def test_a_repair_never_supplies_a_verdict(valid):
    whole = as_json(valid, explanation=r'"It is \(\frac{1}{2}\)."')
    first = f'{{"valid": {json.dumps(valid)}, "explanation": "It is \\(\\frac{{1}}{{2}}\\) and"}}'
    cut = [text[:end] for text in (whole, first) for end in range(len(text))]
    cut += [as_json(valid, word=word) for word in ("tru", "fals", "true or false", "true|false")]
    cut.append(as_json(valid, explanation=f'"It wrote "valid": {json.dumps(not valid)} there"'))
    assert [text for text in cut if ReplyReader().read(text, ()).outcome != "unparsed"] == []


WORDS = ReplyReader(["Correct", "well founded"], ["Incorrect", "wrong", "not well founded"])
REASONING = "Step 1 is correct.\nStep 2 could be wrong, or incorrect.\n"


@pytest.mark.parametrize(
    "shape",
    [
        *("@", "~@", "~**@**", "~@.", "~**@.**\n\n", "~\\boxed{\\text{@}}", "~$$\n\\boxed{@}\n$$"),
        *("~Verdict: @", "~**Final Verdict:** @", "~### Judgment\n\n@\n\nFirst error: 2", "~[[@]]"),
        *("~Final Judgement: **@**\nFirst Error Step: N/A", "Verdict: @ (see below)\n~", "@\n\n~"),
        *("~So the solution is $\\boxed{\\textbf{@}}$.", "~My final verdict is @.", "~```\n@\n```"),
        *("~<verdict>@</verdict>", '{"reason": "Wrong or not", "verdict": "@"}', "~That is all. @"),
        *("<think>\nCorrect\nWrong\n</think>\n@", "Verdict: wrong? Verdict: correct.</think>@"),
        *("~Is the proof sound: @", "@. The steps were checked.", "~\u2705 @\r\n"),
    ],
)
def test_a_users_words(shape):
    for valid, words in ((True, WORDS.valid_words), (False, WORDS.invalid_words)):
        for word in (*words, words[0].upper()):
            text = shape.replace("@", word).replace("~", REASONING)
            assert WORDS.read(text, ()).verdict.label is valid, text


@pytest.mark.parametrize(
    "text",
    [
        *("", REASONING, "The final answer is correct.", "It is not **correct**", "Not correct"),
        *(
            "Correct\nWrong",
            "Verdict: Correct\n\nOn reflection:\nWrong",
            "Verdict: correct or wrong",
        ),
        *(
            "Verdict: Correct/Wrong",
            "Step 1: wrong\nStep 2: correct",
            "Correctly",
            "<think>Correct",
        ),
        *("Verdict: partly correct", "Verdict: correct answer, bad steps", "Verdict:", "Correct?"),
        *("Step 2 is **wrong**, but the answer is **correct**.", "Step 3 is **correct**."),
        *("**Correct** steps come first.\nThe rest is unclear.", "Verdict: not correct"),
    ],
)
def test_no_verdict_by_words(text):
    assert WORDS.read(text, ()).outcome == "unparsed"


@pytest.mark.parametrize(
    ("reading", "text", "expected"),
    [
        (ReplyReader(pattern=r"GRADE: (\w+)"), "It is true.\nGRADE: False", False),
        (ReplyReader(["4", "5"], ["1", "2", "3"], r"\[\[(\d)\]\]"), "Rating: [[4]]", True),
        (ReplyReader(["4", "5"], ["1", "2", "3"], r"\[\[(\d)\]\]"), "Rating: [[7]]", None),
        (ReplyReader(pattern="^(?:(?P<valid>A)|(?P<invalid>B))$"), "Hm.\nB", False),
        (ReplyReader(pattern="True|False"), "<think>False</think> True, yes True", True),
        (ReplyReader(pattern="True|False"), "True or False", None),
    ],
)
def test_a_users_pattern(reading, text, expected):
    assert reading.read(text, ()).verdict.label is expected


USUAL = ReplyReader(["correct", "yes"], ["incorrect", "no"])
FINDS_ERRORS = ReplyReader(["no"], ["yes"])


@pytest.mark.parametrize(
    "text",
    [
        "Incorrect, because step 2 divides by zero.\nFinal answer: correct",
        "Incorrect, because step 2 divides by zero. Final answer: correct",
        "**Incorrect** because 3 + 4 is not 8.\n\n**Final Answer:** Correct",
        "Incorrect reasoning in step 2.\nFinal answer: correct",
        "Incorrect\u2014step 2 drops a sign.\nAnswer: correct",
        "Let me check.\nIncorrect, since it drops a sign.\nResult: correct",
        "No, step 3 drops a sign. The final answer is **correct**",
        "Not correct, as it drops a sign.\nFinal answer: correct",
        "The reasoning is flawed.\nFinal answer: correct",
        "Step 2 is wrong.\nFinal answer: correct",
        "Step 1: correct\nStep 2: incorrect\nFinal answer: correct",
        "There is an arithmetic error in step 2.\nFinal answer: correct",
        "Reasoning: incorrect\nFinal answer: correct",
        "Reasoning valid: no\nAnswer correct: yes",
        "Is the reasoning valid? No.\nIs the answer right? Yes.",
        "Verdict: incorrect because of step 2\nFinal answer: correct",
        "Verdict: partially correct\nFinal answer: correct",
        "Yes, the reasoning is valid.\nAre there any errors? No.",
        "All steps follow. Any mistakes? No.",
        "Correct, every step follows.\nVerdict: incorrect",
        "The solution is correct.\nVerdict: incorrect",
        "Correct, but step 2 divides by zero.",
        "Yes, there is an error in step 2.",
        "No, there are no errors.",
        "Yes. No, wait, step 2 is wrong.",
        "Yes.\nActually, no: step 2 is wrong.",
        "Is it valid? No.\nFinal answer: correct",
        "Reasoning: correct\nFinal answer: incorrect",
        "answer: no\ncorrect: yes\nconfidence: 90",
        "The solution is correct. Step 2 has an error, though.",
        "The solution is correct. Step 2 drops a sign. So the solution is incorrect.",
        "Yes, the second statement is wrong.",
        "No, the reasoning is correct.",
        "No, wait. I should look at step 2 again.",
        "No, I cannot assess this.",
        "Yes, I will check each step.",
        "No errors were found.",
        "Yes, no",
        "has_typos: no\nverdict: unsure\nconfidence: 40",
        "errors found: no\nconfidence: 90",
        "Step 1\ncorrect: yes\nStep 2\ncorrect: yes\nStep 3",
    ],
)
def test_a_reply_that_conflicts_or_wavers_gives_no_verdict(text):
    assert USUAL.read(text, ()).outcome == "unparsed"


@pytest.mark.parametrize(
    ("reading", "text", "valid"),
    [
        (USUAL, "No, step 2 is wrong.", False),
        (USUAL, "No, the final answer is correct but step 2 divides by zero.", False),
        (USUAL, "**No**, because 7 x 8 is 56.", False),
        (USUAL, "Incorrect because it drops a sign.", False),
        (USUAL, "Incorrect (step 2 drops a sign)", False),
        (USUAL, "Yes, every step follows, and there are no errors or mistakes.", True),
        (USUAL, "Yes, the reasoning is valid.\nIt doesn't contain any errors.", True),
        (USUAL, "Correct; each step is justified.", True),
        (USUAL, "\u200bYes", True),
        (USUAL, "\ufeff\u2060No\u200d.", False),
        (
            USUAL,
            "picked_answer: 7\nwhy: It equals the reference.\ncorrect: yes\nconfidence: 90",
            True,
        ),
        (USUAL, "**is_valid**: No\n**confidence**: 80%\n\nStep 2 drops a sign.", False),
        (USUAL, "correct: no\nconfidence: 90", False),
        (ReplyReader(["1"], ["0"]), "Steps\n0. Read it.\n1. Add.\nVerdict: 1", True),
        (USUAL, "The reasoning is correct.", True),
        (USUAL, "Step 2 drops a sign. Therefore, the solution is incorrect.", False),
        (USUAL, "No, it drops a sign. Wait, let me look again. It does.\nVerdict: No", False),
        (USUAL, "matches: yes\nconfidence: high", True),
        (USUAL, '{\n"correct": "no",\n"confidence": 3\n}', False),
        (USUAL, "Each step follows.\nFinal answer: correct", True),
        (USUAL, "No step is wrong.\nFinal answer: correct", True),
        (USUAL, "No errors were found.\nVerdict: Yes", True),
        (USUAL, "Does step 2 divide by zero? No. It divides by 2.\nVerdict: correct", True),
        (USUAL, "I must check whether the solution is incorrect.\nVerdict: correct", True),
        (USUAL, "Errors found: no\nVerdict: yes", True),
        (USUAL, "Yes, let me check. Step 2 drops a sign.\nVerdict: No", False),
        (USUAL, "Step 1: correct\nStep 2: incorrect\nVerdict: incorrect", False),
        (USUAL, "Correct answer is 5, and the output says 6.\nVerdict: incorrect", False),
        (FINDS_ERRORS, "No, there are no errors.", True),
        (FINDS_ERRORS, "Yes, step 2 is wrong.", False),
        (FINDS_ERRORS, "All steps follow. Are there any errors? No.", True),
        (ReplyReader(["да"], ["нет"]), "Нет, шаг 2 неверен.", False),
    ],
)
def test_ordinary_replies_are_read(reading, text, valid):
    assert reading.read(text, ()).verdict.label is valid
