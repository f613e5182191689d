"""Sentences, claims and windows, which need no model."""

import random
import subprocess
import sys

import pytest

from judgekit.judges.local.claims import claims_of, premises, split_sentences, statement, windows


def test_the_stage_comes_without_torch_or_an_sdk():
    heavy = {"torch", "transformers", "openai", "anthropic"}
    code = f"import sys, judgekit.judges.stage; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "marked",
    [
        "Mr. J. R. Holt met Dr. Vane at St. Mary's.|They talked.",
        "It costs $3.50, or 2.5% of 140.|That is cheap.",
        "The U.S. Army built it in the U.S.|It still stands.",
        "Use tools, e.g. Hammers, saws, etc. and nails.|Then paint.",
        "See Fig. 3 and No. 7.|The answer was no.|Nobody came.",
        'He said "Stop."|She left.[3]|Nobody followed (sadly).|Why?|See example.com for more.',
        "Acme Inc. Holdings owns Yahoo! and more.|it runs on",
        "它很好。|它很长。",
    ],
)
def test_sentences_end_where_marked(marked):
    assert split_sentences(marked.replace("|", " ")) == marked.split("|")


@pytest.mark.parametrize(
    ("output", "claims"),
    [
        ("Maria Holt", ["Maria Holt built it."]),
        ("The answer is Maria Holt.", ["Maria Holt built it."]),
        ("**Answer:**\nMaria Holt [1]", ["Maria Holt built it."]),
        ("- Holt\n- Vane", ["Holt built it.", "Vane built it."]),
        (
            "It opened [1, 2]. It is long (Passage 3). It is long.",
            ["It opened.", "It is long."],
        ),
        ("According to the passages, it was sold. Can I help more?", ["it was sold."]),
        ("It was built by\nthe [city](https://x.org/a).", ["It was built by the city."]),
        (
            "It has these parts:\r\n\r\n1. A gate\r\n2. A basin\r\n3. The pump was added later.",
            [
                "It has these parts: A gate",
                "It has these parts: A basin",
                "The pump was added later.",
            ],
        ),
        ("It was cut off after:", ["It was cut off after:"]),
        ("-5 degrees was the low. 1894 was cold.", ["-5 degrees was the low.", "1894 was cold."]),
        (" \n...\n", []),
    ],
)
def test_an_output_becomes_claims(output, claims):
    assert claims_of(output, "Who built it?") == claims


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        ("How many gates does it have?", "Two", "It have Two gates."),
        ("Where was Holt from?", "Leeds", "Holt from Leeds."),
        ("Which engineer built it?", "Holt", "Holt engineer built it."),
        ("In which year was it built?", "1894", "It built In 1894."),
        ("The lock was built by who?", "Holt", "The lock was built by Holt."),
        ("Is it long?", "No.", "It is not true that it long."),
        ("Name the {builder}.", "{Holt}", "Name the {builder}. {Holt}"),
        ("", "Holt", "Holt"),
    ],
)
def test_a_bare_answer_takes_the_question_words_place(question, answer, expected):
    assert statement(question, answer) == expected


def test_any_jumble_is_split_without_losing_a_name():
    rng = random.Random(0)
    pieces = [*".?!:\n\n-*#", "1.", "[2]", "Answer:", "is", "Dr.", "yes", "**", "`", "Zed", "Zed"]
    for _ in range(3000):
        output = " ".join(rng.choices(pieces, k=rng.randrange(9))).replace("?", "!")
        assert ("Zed" in output) == ("Zed" in "".join(claims_of(output, "Who?"))), output


def test_windows_fit_and_hold_every_short_run_whole():
    rng = random.Random(0)
    for _ in range(300):
        length, size = rng.randint(1, 400), rng.randint(4, 90)
        breaks = sorted(rng.sample(range(length), rng.randint(0, length // 5)))
        found = windows(length, breaks, size)
        assert all(0 < len(window) <= size for window in premises(length, breaks, size))
        for start in range(length):
            last = min(start + size // 4, length) - 1
            assert any(start in window and last in window for window in found)
