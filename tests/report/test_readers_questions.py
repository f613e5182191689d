"""Which judge to trust, why, and what to tell a referee. All data are simulated."""

import re
import subprocess

import pandas as pd
import pytest
from playwright.sync_api import expect

import judgekit
from judgekit.report import texts
from judgekit.report.paper.prose import reply
from judgekit.simulation import Scenario, SimulatedJudge, simulate
from tests.helpers import audit_of, one, program

PASSAGE = "A passage that all the outputs share. " * 10


@pytest.fixture(scope="module")
def chat():
    """Two chat models, and judges that are good, poor and broken."""
    judges = (
        SimulatedJudge(name="good"),
        SimulatedJudge(name="poor", false_alarm=0.3, miss=0.4),
        SimulatedJudge(name="broken"),
    )
    rates = (("llama", 0.1), ("mistral", 0.5))
    study = simulate(Scenario(rates=rates, judges=judges, questions=150, labels=160))
    output = "So $\\frac{1}{2}$ of it. Text " + study.outputs.id
    return study._replace(
        outputs=study.outputs.assign(output=output, context=PASSAGE),
        verdicts=study.verdicts.assign(
            label=study.verdicts.label.mask(study.verdicts.judge == "broken"),
            explanation="Because.",
        ),
        human=study.human.assign(note="A note.", failure="wrong_setup"),
    )


@pytest.fixture(scope="module")
def report(chat, tmp_path_factory):
    return audit_of(chat, baseline="llama").save(tmp_path_factory.mktemp("chat"))


def test_a_failed_judge_comes_first_and_the_nearest_is_named(chat):
    result = audit_of(chat, baseline="llama")
    for said in (" ".join(repr(result).split()), result._repr_html_()):
        assert said.index("broken failed") < said.index("What is the gap?")
        assert "good is nearest the labels" in said and "--retry-failed" in said
        assert not re.search("Undecided for [^.]*broken", said)


def test_like_judges_are_not_ranked(chat):
    good = chat.verdicts.query("judge == 'good'")
    twins = chat._replace(verdicts=pd.concat([good, good.assign(judge="twin")]))
    assert "cannot be told apart" in repr(audit_of(twins, baseline="llama"))


def test_the_studys_own_words(chat, report, visit):
    page = visit(report).inner_text("body").replace("(compressed)", "")
    assert "compress" not in page.lower()
    said = repr(audit_of(chat, baseline="llama", group_name="distilled", baseline_name="Teacher"))
    assert "stricter on distilled outputs" in said and "against Teacher" in said


def test_every_disagreement_can_be_found_and_opened(chat, report, visit):
    rows = audit_of(chat, baseline="llama").disagreements
    page = visit(report)
    shown = page.locator("#disagreements .example:visible")
    expect(shown).to_have_count(rows.id.nunique())
    page.select_option("#disagreements [name=judge]", "good")
    expect(shown).to_have_count(rows.query("judge == 'good'").id.nunique())
    page.select_option("#disagreements [name=judge]", "")
    last = shown.last.locator("summary").inner_text().split(" · ")[0]
    page.fill("#disagreements input", f"Text {last}")
    shown.last.locator("summary").click()
    assert shown.count() < 12
    for part in (PASSAGE.strip(), "wrong setup", "A note.", "poor (judge)", "Because."):
        expect(shown.last).to_contain_text(part)
    expect(shown.last.locator("mfrac")).to_be_visible()
    assert report.read_text(encoding="utf-8").count(PASSAGE.strip()) == 1


def test_past_its_limit_the_page_says_what_it_left_out(chat, tmp_path, monkeypatch):
    monkeypatch.setattr(texts, "MAX_CHARACTERS", 600)
    page = audit_of(chat, baseline="llama").save(tmp_path).read_text(encoding="utf-8")
    assert re.search(r"the last \d+ are only in disagreements.csv", page)


def test_matched_examples():
    outputs = pd.DataFrame({"question_id": [*range(4)] * 2, "method": [*"bbbbmmmm"]})
    outputs["id"] = outputs.method + outputs.question_id.astype(str)
    outputs["output"] = "First this. Then " + outputs.id
    verdicts = outputs[["id"]].assign(judge="j", label=[1, 1, 1, 0, 1, 0, 0, 1])
    human = pd.DataFrame({"id": ["b0", "m0", "m1"], "annotator": "a", "label": [1, 0, 1]})
    pairs = judgekit.audit(outputs, verdicts, human, baseline="b").matched_examples
    assert pairs[["id", "baseline_id", "change", "basis", "judges"]].to_numpy().tolist() == [
        ["m0", "b0", "worse", "labels", ""],
        ["m2", "b2", "worse", "judges", "j"],
        ["m3", "b3", "better", "judges", "j"],
    ]
    assert pairs.output[0][pairs.parts_at[0] :] == "m0"


def test_one_task_and_judge_are_chosen_at_a_time(large, visit):
    page = visit(large[1] / "report.html")
    task = large[0].about["tasks"][2]
    page.select_option("#parts [name=task]", task)
    page.select_option("#parts [name=judge]", "a-long-judge-name-3")
    expect(page.locator("#parts h3:visible")).to_have_text([task])
    expect(page.locator("#parts .panels figure:visible")).to_have_count(2)
    expect(page.locator("nav")).to_be_in_viewport()


@pytest.mark.parametrize(
    "excess, labels, verdict", [(0.4, 400, "yes"), (0, 1500, "no"), (0, 40, "undecided")]
)
def test_the_reply_says_what_the_claim_says(excess, labels, verdict):
    judge = SimulatedJudge(name="j", false_alarm=0.02, false_alarm_on_compressed=0.02 + excess)
    rates = (("full_kv", 0.1), ("small", 0.3))
    result = audit_of(simulate(Scenario(rates=rates, judges=(judge,), labels=labels)))
    claim = one(result.claims, claim="stricter_on_compressed", method="(compressed)")
    (said,) = (text for text in reply(result._tables) if "stricter on compressed outputs?" in text)
    assert claim.verdict == verdict and f"outputs? {verdict.capitalize()}" in said


@pytest.mark.parametrize("study, columns", [("large", "twocolumn"), ("hostile", "onecolumn")])
def test_the_appendix_compiles_within_the_margins(study, columns, request, tmp_path):
    latex = request.getfixturevalue(study)[1] / "latex"
    inputs = "".join(rf"\input{{{latex}/{name}}}" for name in ("methods", "reply", "appendix"))
    opening = rf"\documentclass[{columns}]{{article}}\usepackage{{amsmath,booktabs,graphicx}}"
    (tmp_path / "paper.tex").write_text(rf"{opening}\begin{{document}}{inputs}\end{{document}}")
    command = [program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout[-2000:]
    assert ("model-labelled" in (latex / "reply.md").read_text()) == (study == "hostile")
