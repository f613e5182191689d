"""Which judge to trust, why, and what to tell a referee. All data are simulated."""

import os
import re

import pandas as pd
import pytest
from playwright.sync_api import expect

import judgekit
from judgekit.report.sections import examples
from judgekit.simulation import Scenario, SimulatedJudge, simulate
from tests.helpers import audit_of
from tests.pages import AXE, page_faults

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
def result(chat):
    return audit_of(chat, baseline="llama")


@pytest.fixture(scope="module")
def report(result, tmp_path_factory):
    return result.save(tmp_path_factory.mktemp("chat"))


def test_a_failed_judge_comes_first_and_the_closest_is_named(result):
    for said in (" ".join(repr(result).split()), result._repr_html_()):
        assert said.index("broken failed") < said.index("Is there a gap?")
        assert "The closest to the corrected gap is" in said and "--retry-failed" in said
        assert not re.search("Undecided for [^.]*broken", said)


def test_a_failed_judge_is_in_the_results_but_in_no_other_table_or_figure(result, report, visit):
    page = visit(report)
    tables = page.locator("table", has_text="broken")
    assert tables.count() == 1 and "Failed: no verdicts" in tables.inner_text()
    figures = "".join(page.evaluate("[...document.images].map(x => atob(x.src.split(',')[1]))"))
    assert "poor" in figures and "broken" not in figures and "compress" not in figures
    assert "broken" in set(result.rates.judge)


def test_a_judge_that_was_only_tried_has_no_gap_on_the_first_screen(chat):
    is_kept = (chat.verdicts.judge == "good") | chat.verdicts.id.isin(chat.human.id)
    verdicts = chat.verdicts[is_kept].query("judge != 'broken'")
    said = " ".join(repr(audit_of(chat._replace(verdicts=verdicts), baseline="llama")).split())
    assert "The judge good puts it at" in said
    assert "poor" not in said[said.index("Is there a gap?") : said.index("Judge Kappa")]
    assert re.search(r"poor 0\.\d+ \[.*?\] [\d.]+ [\d.]+ - ", said)
    alone = chat._replace(verdicts=verdicts.query("judge == 'poor'"))
    assert "No judge gives a gap yet" in " ".join(repr(audit_of(alone, baseline="llama")).split())


def test_the_page_has_no_fault_in_light_dark_or_on_a_phone(report, browser, tmp_path):
    if not (AXE.exists() or os.environ.get("CI")):
        pytest.skip("axe-core is missing: python -m tests.downloads")
    assert page_faults(browser, report) == []
    faulty = tmp_path / "faulty.html"
    faulty.write_text('<img src="absent.png" width="900">')
    found = {fault.split(":")[0] for fault in page_faults(browser, faulty)}
    assert found == {"console", "request", "light", "dark", "phone"}


def test_like_judges_are_not_ranked(chat):
    good = chat.verdicts.query("judge == 'good'")
    alike = chat._replace(verdicts=pd.concat([good, good.assign(judge="same")]))
    assert "cannot tell it from same" in " ".join(repr(audit_of(alike, baseline="llama")).split())


def test_the_studys_own_words(chat, report, visit):
    page = visit(report).inner_text("body").replace("(compressed)", "")
    assert "compress" not in page.lower()
    said = repr(audit_of(chat, baseline="llama", group_name="distilled", baseline_name="Teacher"))
    assert "stricter on distilled outputs" in said and "against Teacher" in said


def test_every_disagreement_can_be_found_and_opened(result, report, visit):
    rows = result.disagreements
    page = visit(report)
    shown = page.locator("#disagreements .example:visible")
    expect(shown).to_have_count(rows.id.nunique())
    page.select_option("#disagreements [name=judge]", "good")
    expect(shown).to_have_count(rows.query("judge == 'good'").id.nunique())
    page.select_option("#disagreements [name=judge]", "")
    last = shown.last.locator("summary").inner_text().split(" · ")[0]
    for words, found in (("outputs SHARE", rows.id.nunique()), ("mfrac", 0)):
        page.fill("#disagreements input", words)
        expect(shown).to_have_count(found)
    page.fill("#disagreements input", f"So 12 of it. Text {last}")
    shown.last.locator("summary").click()
    assert shown.count() < 12
    for part in (PASSAGE.strip(), "wrong setup", "A note.", "poor (judge)", "Because."):
        expect(shown.last).to_contain_text(part)
    expect(shown.last.locator("mfrac")).to_be_visible()
    assert report.read_text(encoding="utf-8").count(PASSAGE.strip()) == 1


def test_past_its_limits_the_page_says_what_it_left_out(result, monkeypatch):
    monkeypatch.setattr(examples, "MAX_CHARACTERS", 600)
    monkeypatch.setattr(examples, "MAX_PAIRS", 3)
    text, listed = examples.disagreements_section(result._tables).blocks
    left_out = result.disagreements.id.nunique() - len(listed.values["examples"])
    assert f"the last {left_out} are only in disagreements.csv" in text
    text, listed = examples.pairs_section(result._tables).blocks
    assert len(listed.values["examples"]) == 3
    assert f"3 of the {len(result.matched_examples)} pairs in matched_examples.csv" in text


def test_a_label_that_duplicates_share_is_read_once():
    outputs = pd.DataFrame({"id": [*"abc"], "method": [*"bmn"], "question_id": 1, "output": "Same"})
    verdicts = outputs[["id"]].assign(judge="j", label=1)
    human = pd.DataFrame({"id": [*"abab"], "annotator": [*"xxyy"], "label": [0, 0, 0, 1]})
    tables = judgekit.audit(outputs, verdicts, human, baseline="b", names=True)._tables
    for example in examples.disagreements_section(tables).blocks[1].values["examples"]:
        assert sorted(who[0] + said for who, said, _ in example.ratings) == [
            *("jvalid", "xinvalid", "yinvalid", "yvalid")
        ]


def test_matched_examples():
    outputs = pd.DataFrame({"question_id": [*range(4)] * 2, "method": [*"bbbbmmmm"]})
    outputs["id"] = outputs.method + outputs.question_id.astype(str)
    outputs["output"] = "First this. Then " + outputs.id
    verdicts = outputs[["id"]].assign(judge="j", label=[1, 1, 1, 0, 1, 0, 0, 1])
    human = pd.DataFrame({"id": ["b0", "m0", "m1"], "annotator": "a", "label": [1, 0, 1]})
    found = judgekit.audit(outputs, verdicts, human, baseline="b").matched_examples
    assert found[["id", "baseline_id", "change", "basis", "judges"]].to_numpy().tolist() == [
        ["m0", "b0", "worse", "labels", ""],
        ["m2", "b2", "worse", "judges", "j"],
        ["m3", "b3", "better", "judges", "j"],
    ]
    assert found.output[0][found.parts_at[0] :] == "m0"


def test_one_task_and_judge_are_chosen_at_a_time(large, visit):
    page = visit(large[1] / "report.html")
    task = large[0].about["tasks"][2]
    page.select_option("#parts [name=task]", task)
    page.select_option("#parts [name=judge]", "a-long-judge-name-3")
    expect(page.locator("#parts h3:visible")).to_have_text([task])
    expect(page.locator("#parts .panels figure:visible")).to_have_count(2)
    expect(page.locator("nav")).to_be_in_viewport()
