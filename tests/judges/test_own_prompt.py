"""A judge with a user's own prompt, and one that is asked several times."""

import json
import sqlite3
import warnings
from collections import Counter
from contextlib import closing

import pandas as pd
import pytest

import judgekit
from judgekit.context import Context
from judgekit.judges import storage as judging
from judgekit.store import database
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
        (OWN, "{output}\nQ: {Question}", "line 2: {Question} is not a placeholder.*{question}"),
        (OWN, "{{ question }} {output}", "Write {question}"),
        (OWN, "{qestion} {output}", "Write {question}"),
        (OWN, "{output} {Reference Answer}", "Write {reference_answer}"),
        (OWN, "{output} {ground_truth}", "Write {reference_answer}"),
        (OWN, "{output} {reference_answer}", "{reference_answer}, which would be empty for every"),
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


def test_braces_that_are_no_placeholders_and_a_text_that_some_outputs_lack(tmp_path, server):
    prompt = '\\text{Question} \\boxed{answer} {"question": 1} {verdict} {question} {output}'
    outputs = outputs_of(3).assign(question=["", "", "Why?"])
    assert first(own_study(tmp_path, server, outputs, prompt).judge())["verdicts"] == 3


RUSSIAN = "Проверьте, верно ли каждое из рассуждений ученика в решении этой задачи по математике."


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1251"])
def test_a_prompt_and_a_rubric_are_read_in_their_own_encoding(tmp_path, server, encoding):
    study = own_study(tmp_path, server, 1)
    configure(study, hosted(server, **OWN), hosted(server, name="k", rubric="mine.toml"))
    rubric = f'''name = "mine"\nversion = 1\nkind = "chain"\nquestion = "{RUSSIAN}"
criterion = "{RUSSIAN}"\n[failures]\nslip = "{RUSSIAN}"\n'''
    for name, text in {"judge.txt": RUSSIAN + "\n{output}", "mine.toml": rubric}.items():
        (study.folder / name).write_text(text, encoding, newline="\r\n")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", judgekit.InputWarning)
        study.judge()
    assert [RUSSIAN in user_text(body) for body in server.bodies] == [True, True]
    named = [str(one.message) for one in caught if "1251" in str(one.message)]
    for name in ("judge.txt", "mine.toml"):
        assert any(name in message for message in named) == (encoding == "cp1251")


CONFLICTING, PLAIN = "False, as step 2 divides by zero.\nFinal answer: true", "False, it is wrong."


def as_release_0_3_left_it(study):
    """One reply was misread, one was left unread, and one ended under an unknown name."""
    choice = {"finish_reason": "end", "message": {"content": "True"}}
    stored = [("ok", 1, CONFLICTING), ("unparsed", None, PLAIN)]
    stored.append(("error", None, json.dumps({"choices": [choice]})))
    with closing(sqlite3.connect(study.folder / "study.sqlite")) as db, db:
        requests = db.execute("SELECT key, output FROM requests ORDER BY output").fetchall()
        for (key, output), row in zip(requests, stored, strict=True):
            sql = "UPDATE replies SET (outcome, label, raw) = (?, ?, ?) WHERE key = ?"
            db.execute(sql, (*row, key))
            db.execute("UPDATE verdicts SET label = ? WHERE output = ?", (row[1], output))
        db.execute("UPDATE verdict_sets SET reading = json_set(reading, '$[3]', 2)")


@pytest.mark.parametrize("then", ["export", "replies", "judge", "come back"])
def test_stored_replies_are_read_again_after_an_upgrade(tmp_path, server, then):
    study = own_study(tmp_path, server, 3)
    study.judge()
    as_release_0_3_left_it(study)
    if then == "come back":
        with database.opened(study.folder / "study.sqlite") as db:
            judging.drop_verdicts(db, "j")
        study.status()
    if then in ("judge", "come back"):
        study.judge()
    configure(study)
    if then == "replies":
        assert study.replies().outcome.tolist() == ["unparsed", "ok", "ok"]
    assert labels(study) == {"secret-id-1": 0, "secret-id-2": 1} and len(server.bodies) == 3


def test_an_archived_study_is_read_again_without_being_changed(tmp_path, server, monkeypatch):
    study = own_study(tmp_path, server, 3)
    study.judge()
    as_release_0_3_left_it(study)
    path, connect = study.folder / "study.sqlite", sqlite3.connect
    before = path.read_bytes()

    def read_only(name, **options):  # A file's permissions would not hold back the root user.
        return connect(f"file:{name}?mode=ro" if name else name, uri=True, **options)

    monkeypatch.setattr(sqlite3, "connect", read_only)
    with Context(study.folder, refresh=judging.apply_present_rules).open() as db:
        assert judging.replies(db).outcome.tolist() == ["unparsed", "ok", "ok"]
    assert path.read_bytes() == before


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
    study.export(study.folder / "out")
    verdicts = pd.read_parquet(study.folder / "out/verdicts.parquet").query("judge == 'j~2'")
    assert verdicts.score.tolist()[:2] == [0.2, 0.75]
    assert verdicts.explanation.tolist()[:2] == ["False", "True"]
    manifest = json.loads((study.folder / "out/manifest.json").read_text())["prompts"]["j~2"]
    assert manifest["system_prompt"] == PROMPT and manifest["reading"]["valid_words"] == ["True"]
