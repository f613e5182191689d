"""What models really write is read, for either verdict, and nothing else becomes a verdict."""

import json

import pytest

from judgekit.judges.replies import Reading
from judgekit.judges.replies.as_json import read_json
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
    reply = read_json(text, ["contradiction"])
    assert (reply.valid, reply.raw) == (expected, text)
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
    assert [text for text in json_shapes(valid) if read_json(text, ()).valid is not valid] == []


@pytest.mark.parametrize("valid", [True, False])
def test_a_repair_never_supplies_a_verdict(valid):
    whole = as_json(valid, explanation=r'"It is \(\frac{1}{2}\)."')
    first = f'{{"valid": {json.dumps(valid)}, "explanation": "It is \\(\\frac{{1}}{{2}}\\) and"}}'
    cut = [text[:end] for text in (whole, first) for end in range(len(text))]
    cut += [as_json(valid, word=word) for word in ("tru", "fals", "true or false", "true|false")]
    cut.append(as_json(valid, explanation=f'"It wrote "valid": {json.dumps(not valid)} there"'))
    assert [text for text in cut if read_json(text, ()).outcome != "unparsed"] == []


WORDS = Reading(["Correct", "well founded"], ["Incorrect", "wrong", "not well founded"])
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
            assert WORDS.read(text, ()).valid is valid, text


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
        (Reading(pattern=r"GRADE: (\w+)"), "It is true.\nGRADE: False", False),
        (Reading(["4", "5"], ["1", "2", "3"], r"\[\[(\d)\]\]"), "Rating: [[4]]", True),
        (Reading(["4", "5"], ["1", "2", "3"], r"\[\[(\d)\]\]"), "Rating: [[7]]", None),
        (Reading(pattern="^(?:(?P<valid>A)|(?P<invalid>B))$"), "Hm.\nB", False),
        (Reading(pattern="True|False"), "<think>False</think> True, yes True", True),
        (Reading(pattern="True|False"), "True or False", None),
    ],
)
def test_a_users_pattern(reading, text, expected):
    assert reading.read(text, ()).valid is expected
