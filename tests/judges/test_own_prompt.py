"""A judge with a user's own prompt, and one that is asked several times."""

import json
from collections import Counter

import pandas as pd
import pytest

import judgekit
from tests.judges.server import Says, user_text
from tests.judges.studies import (
    PROVIDERS,
    configure,
    first,
    hosted,
    labels,
    outputs_of,
    study_of,
    truth,
)

PROMPT = (
    "Cost: $5, $question \\boxed{} {{x}} {other}\n\nQ: {question}\nA: {output}\nTrue or False?\n"
)
OWN = {"prompt": "judge.txt", "valid_words": ["True"], "invalid_words": ["False"]}


def in_words(body):
    return Says(f"It may be true.\n\n**{'BROKEN' not in user_text(body)}**")


def own_study(folder, server, outputs=6, prompt=PROMPT, **more):
    study, server.answer = study_of(folder, outputs, hosted(server, **OWN | more)), in_words
    (study.folder / "judge.txt").write_text(prompt, encoding="utf-8-sig")
    return study


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("provider", PROVIDERS)
def test_it_is_sent_as_written(tmp_path, server, provider, batch):
    outputs = outputs_of(6).assign(question="Is {output} \\1?")
    study = own_study(tmp_path, server, outputs, provider=provider)
    study.judge(batch=batch)
    server.finish()
    study.judge(collect=True)
    assert labels(study) == truth(6)
    text = PROMPT.replace("{output}", "Chain 1.").replace("{question}", "Is {output} \\1?")
    assert [{"role": "user", "content": text}] in [body["messages"] for body in server.bodies]
    assert server.bodies[0].keys() <= {"model", "messages", "max_tokens"}
    assert repr(study.show("secret-id-1", prompt="j")) == text


def test_other_words_read_the_stored_replies_again(tmp_path, server):
    study = own_study(tmp_path, server, valid_words=["Yes"])
    assert first(study.judge())["unparsed"] == 4
    configure(study, hosted(server, **OWN))
    assert study.status()["next"] == "judgekit judge"
    with pytest.warns(judgekit.InputWarning, match="read with other words"):
        study.audit()
    assert "read again" in repr(study.judge()) and labels(study) == truth(6)

    (study.folder / "judge.txt").rename(study.folder / "moved.txt")
    configure(study, hosted(server, prompt="moved.txt", pattern=r"\*\*(?P<invalid>True)"))
    assert first(study.judge())["judge"] == "j" and len(server.bodies) == 6
    assert labels(study) == {id: 0 for id, label in truth(6).items() if label}
    (study.folder / "moved.txt").write_text(PROMPT + "Think.")
    assert first(study.judge(limit=1))["judge"] == "j~2"


def test_a_batch_is_read_by_the_words_of_its_own_set(tmp_path, server):
    study = own_study(tmp_path, server)
    study.judge(batch=True)
    server.finish()
    configure(study, hosted(server))
    study.judge(collect=True)
    assert labels(study) == truth(6) and repr(study.show(prompt="j~2")).startswith("--- system")


@pytest.mark.parametrize(
    ("judge", "prompt", "expected"),
    [
        (OWN, "Judge {response}.", "has no {output}.*'{response}'"),
        (OWN | {"prompt": "absent.txt"}, PROMPT, "absent.txt"),
        (OWN, "{context} {output}", "no output with text and a context"),
        ({"prompt": "judge.txt"}, PROMPT, "how to read its replies"),
        ({"prompt": "judge.txt", "valid_words": ["a"]}, PROMPT, "both valid_words and invalid"),
        (OWN | {"invalid_words": ["true"]}, PROMPT, "among both"),
        (OWN | {"pattern": "("}, PROMPT, "no regular expression"),
        ({"pattern": "a"}, PROMPT, "need a `prompt`"),
    ],
)
def test_mistakes_are_named_before_anything_is_sent(tmp_path, server, judge, prompt, expected):
    study = own_study(tmp_path, server, prompt=prompt)
    configure(study, hosted(server, **judge))
    with pytest.raises(judgekit.InputError, match=expected):
        study.judge()
    assert not server.bodies


def test_asked_five_times_the_share_of_valid_is_the_score(tmp_path, server):
    study, asked = own_study(tmp_path, server, 3, concurrency=1), Counter()
    script = {"0": "False False True False False", "1": "True Hm True False True", "2": "Hm " * 5}

    def answer(body):
        asked[at := user_text(body).partition("Chain ")[2][0]] += 1
        return Says(script[at].split()[asked[at] - 1])

    server.answer = answer
    study.judge()
    configure(study, hosted(server, **OWN, concurrency=1, samples=5))
    assert first(study.judge(dry_run=True))["requests"] == 12
    study.judge(limit=3)
    assert labels(study, "j~2") == {}
    study.judge()
    assert labels(study, "j~2") == {"secret-id-0": 0, "secret-id-1": 1} and len(server.bodies) == 15
    verdicts = pd.read_parquet(study.folder / "out/verdicts.parquet").query("judge == 'j~2'")
    assert verdicts.score.tolist()[:2] == [0.2, 0.75]
    assert verdicts.explanation.tolist()[:2] == ["False", "True"]
    manifest = json.loads((study.folder / "out/manifest.json").read_text())["prompts"]["j~2"]
    assert manifest["system_prompt"] == PROMPT and manifest["reading"]["valid_words"] == ["True"]
