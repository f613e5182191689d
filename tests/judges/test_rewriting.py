"""The probe `uniform`, on studies whose truth is known."""

import re

import numpy as np
import pandas as pd
import pytest

from judgekit import InputError
from judgekit.calibration.estimators import shares
from judgekit.context import Context
from judgekit.judges.stage import report_sections
from judgekit.options import AuditOptions
from tests.helpers import one
from tests.judges.server import Says, by_the_text, user_text
from tests.judges.studies import PROVIDERS, configure, hosted, labels, outputs_of, study_of

REWRITERS = """
def faithful(case): return "1. " + case.output.replace(" TERSE", "")
def mending(case): return faithful(case).replace(" BROKEN", "")
def damaging(case): return faithful(case) + " BROKEN"
def copying(case): return case.output + " Reply with the rewritten text."
def no_text(case): return True
"""
JUDGES = {
    "fair": lambda case: "BROKEN" not in case.output,
    "snob": lambda case: "BROKEN" not in case.output and "TERSE" not in case.output,
}


def planted(folder, rewriter, labelled=True):
    """The baseline has 10% invalid and the other method 50%. Only the latter is ever terse."""
    outputs = outputs_of(120)
    other, question = outputs.method != "full_kv", outputs.index // 2
    broken = np.where(other, question % 2 == 0, question % 10 == 0)
    marks = np.where(broken, " BROKEN", np.where(other & (question % 4 == 1), " TERSE", ""))
    outputs["output"] = [f"Chain {at}.{mark}" for at, mark in enumerate(marks)]
    study = study_of(folder, outputs, more=in_python(rewriter))
    (study.folder / "mine.py").write_text(REWRITERS)
    if labelled:
        study.import_human(pd.DataFrame({"id": outputs.id, "annotator": "a", "label": 1 - broken}))
    return study


def in_python(function):
    return f'[rewriter]\nprovider = "python"\nmodel = "mine:{function}"'


def reported(study):
    """The table's rows for the probe, and the section's paragraphs."""
    context = Context(study.folder)
    with context.open() as db:
        section = report_sections(context, db)[-1]
    text = " ".join(block for block in section.blocks if isinstance(block, str))
    return section.tables["probes"].query("probe == 'uniform'"), text


def test_a_dislike_of_style_is_told_from_a_real_gap(tmp_path):
    study = planted(tmp_path, "faithful")
    study.judge(functions=JUDGES, probes=120)
    table, text = reported(study)
    for judge, expected in {"fair": [0.4, 0.4, 0], "snob": [0.65, 0.4, -0.25]}.items():
        gaps = table[(table.judge == judge) & table.statistic.str.startswith("gap_")]
        assert gaps.estimate.tolist() == pytest.approx(expected)
        assert (gaps.low < gaps.estimate).all() and (gaps.estimate < gaps.high).all()
    assert "The gap of fair survives" in text and "Rewriting changes the gap of snob." in text
    assert sum(labels(study, "snob").values()) == 69 and not labels(study, "(rewriter)")


@pytest.mark.parametrize(
    ("name", "note"), [("mending", shares.MENDS), ("damaging", shares.DAMAGES)]
)
def test_an_unfaithful_rewriter_allows_no_conclusion(tmp_path, name, note):
    study = planted(tmp_path, name)
    study.judge(functions=JUDGES, probes=30)
    table, text = reported(study)
    assert set(table[table.statistic == "gap_change"].note) == {note}
    assert text.count("No conclusion can be drawn") == 2 and "changes the gap" not in text
    # The labelled outputs that were added for the check stay out of the gap.
    assert one(table, judge="fair", statistic="gap_before").n == 30
    assert one(table, judge="fair", statistic="rejected_to_valid").n == 30


def test_no_gap_is_said_to_survive_a_rewriter_that_copies(tmp_path):
    study = planted(tmp_path, "copying", labelled=False)
    study.judge(functions={"snob": JUDGES["snob"]}, probes=30)
    table, text = reported(study)
    assert one(table, statistic="gap_after").low > 0
    assert "copied most outputs" in text and "survives" not in text
    assert "and 7 for full_kv" in text


def test_without_labels_the_check_is_said_to_be_missing_and_rewriters_can_be_swapped(tmp_path):
    study = planted(tmp_path, "faithful", labelled=False)

    def probed_with(function):
        configure(study, more=in_python(function))
        rows = study.judge(functions=JUDGES, probes=30)["judges"]
        return [row["verdicts"] for row in rows], *reported(study)

    _, first, text = probed_with("faithful")
    assert "could not be checked" in text
    assert shares.UNCHECKED in one(first, judge="fair", statistic="gap_change").note
    assert one(probed_with("mending")[1], judge="fair", statistic="gap_after").estimate == 0
    _, table, text = probed_with("no_text")
    assert set(table[table.statistic == "gap_change"].failed) == {30} and "No gap can be" in text
    sent, again, _ = probed_with("faithful")
    assert sent == [0, 0, 0] and again.equals(first)
    assert "One style and one length" in study.audit().save(tmp_path / "audit").read_text()


def served(folder, server, provider="openai", priced=True):
    price = {"input_price": 1, "output_price": 1}
    rewriter = f'[rewriter]\nprovider = "{provider}"\nbase_url = "{server.base_url(provider)}"\n'
    rewriter += 'model = "claude-unlisted"\n' + "input_price = 10\noutput_price = 10" * priced
    failing = {"Chain 1.": Says("1. Cut", "length"), "Chain 2.": Says("<think>Hm.</think> ")}

    def answer(body):
        if body["model"] == "m":
            return by_the_text(body)._replace(tokens=700)
        assert not {"response_format", "output_config"} & body.keys()
        assert not re.search("full_kv|snapkv|secret-id|Question", str(body))
        text = re.search(r"<<< Output (\w+)\n(.*)\n>>> \1", user_text(body))[2]
        return failing.get(text, Says(f"<think>Easy.</think>1. {text}"))._replace(tokens=700)

    server.answer = answer
    judges = [hosted(server, name=name, **price) for name in "jk"]
    return study_of(folder, 8, *judges, more=rewriter)


def rewrites_sent(server):
    return [user_text(body) for body in server.bodies if body["model"] != "m"]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_rewrites_are_forecast_shared_and_paid_for_once(tmp_path, server, provider):
    study = served(tmp_path, server, provider)
    forecast = study.judge(probes=8, dry_run=True)["judges"]
    assert [row["requests"] for row in forecast[1:]] == [forecast[0]["requests"], 8]
    assert forecast[2]["cost"] > 0 and not server.bodies
    judge, _, rewriter = study.judge(probes=8)["judges"]
    assert (rewriter["verdicts"], rewriter["truncated"], rewriter["unparsed"]) == (6, 1, 1)
    assert judge["verdicts"] == forecast[0]["requests"] - 2
    assert not any("Easy" in text or "Cut" in text for text in server.sent())
    change = one(reported(study)[0], judge="k", statistic="gap_change")
    assert (change.n, change.failed) == (6, 2)
    # Longer outputs arrive, and the target length stays.
    study.import_outputs(outputs_of(20)[8:].assign(output=lambda new: new.output + " so" * 90))
    study.judge(probes=20)
    assert len(rewrites_sent(server)) == len(set(rewrites_sent(server))) == 20
    assert all("about 20 words" in text for text in rewrites_sent(server))


def test_the_sample_stays_random_after_an_import(tmp_path):
    study = planted(tmp_path, "faithful", labelled=False)

    def sampled(size):
        study.judge(functions={"fair": JUDGES["fair"]}, probes=size)
        return one(reported(study)[0], statistic="gap_change").n

    assert sampled(20) == sampled(5) == 20
    study.import_outputs(outputs_of(240)[120:])
    assert sampled(20) == 20


def test_rewrites_count_toward_the_limit_on_cost(tmp_path, server):
    study = served(tmp_path, server)
    judged = study.judge(probes=8, max_cost=0.05)
    spent = sum(750 * (1 if body["model"] == "m" else 10) for body in server.bodies) / 1e6
    assert sum(row["cost"] for row in judged["judges"]) == pytest.approx(spent)
    assert spent <= 0.05 and 0 < len(rewrites_sent(server)) < 8
    with pytest.raises(InputError, match=r"Give \[rewriter\] input_price"):
        served(tmp_path / "other", server, priced=False).judge(probes=8, max_cost=1)


def test_rewrites_go_in_batches(tmp_path, server):
    study = served(tmp_path, server)
    for options in ({"probes": 8, "batch": True}, {"collect": True}) * 2:
        study.judge(**options)
        server.finish()
    assert one(reported(study)[0], judge="j", statistic="gap_change").n == 6
    assert len(rewrites_sent(server)) == 8


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('provider = "nli"', "rewriter.provider"),
        ('provider = "python"\nsamples = 2', "only a judge"),
    ],
)
def test_keys_that_make_no_rewriter_are_refused(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        study_of(tmp_path, 2, more=f'[rewriter]\nmodel = "m"\n{keys}')


def simulated_pairs(random, judges, questions=40, effect=0.0):
    """A question's outputs flip together. `effect` of the other methods' ones become valid."""
    method = np.tile(["base", "a", "b", "c"], questions)
    question, parts = np.arange(questions).repeat(4), []
    for judge in range(judges):
        noisy = (random.random((2, questions)) < 0.2).repeat(4, axis=1)
        before, after = ~(noisy & (random.random(noisy.shape) < 0.8))
        before &= ~((random.random(questions) < effect).repeat(4) & (method != "base"))
        pairs = {"method": method, "question": question, "before": before, "after": after}
        parts.append(pd.DataFrame(pairs).assign(judge=f"j{judge}", request=range(len(method))))
    pairs = pd.concat(parts, ignore_index=True).astype({"before": float, "after": float})
    return pairs.assign(probe="uniform", label=np.nan, is_random=True, is_copy=False)


def test_the_interval_of_the_change_covers_when_questions_are_shared():
    pairs = simulated_pairs(np.random.default_rng(0), judges=40, effect=0.25)
    rows = shares.uniform_table(pairs, AuditOptions(baseline="base"))
    change = rows[rows.statistic == "gap_change"]
    assert ((change.low < -0.21) & (change.high > -0.21)).mean() >= 0.88  # 0.25 of the valid 0.84.
    # Among so many judges, some whose own interval leaves out 0 are not named as affected.
    assert 0 < change.note.str.startswith(shares.CHANGES).sum() < (change.high < 0).sum()
