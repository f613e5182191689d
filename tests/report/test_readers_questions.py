"""Which judge to trust, why, and what to tell a referee. All data are simulated."""

import os
import re

import pandas as pd
import pytest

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
