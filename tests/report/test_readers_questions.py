"""Which judge to trust, why, and what to tell a referee. All data are simulated."""

import os
import re

import pandas as pd
import pytest

from judgekit.report.reply import reply
from judgekit.simulation import Scenario, SimulatedJudge, simulate
from tests.helpers import audit_of, said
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


def test_the_first_screen_names_a_failed_judge_and_the_one_to_use(result):
    for text in (said(result), result._repr_html_()):
        assert "The judge broken failed" in text and "choose good" in text
        assert not re.search("For [^.]*broken", text)


def test_a_failed_judge_is_in_the_results_but_in_no_other_table_or_figure(result, report, visit):
    page = visit(report)
    tables = page.locator("table", has_text="broken")
    assert tables.count() == 1 and "Failed, and gave no verdicts" in tables.inner_text()
    figures = "".join(page.evaluate("[...document.images].map(x => atob(x.src.split(',')[1]))"))
    assert "poor" in figures and "broken" not in figures and "compress" not in figures
    assert "broken" in set(result.rates.judge)


def test_a_judge_that_was_only_tried_has_no_gap_on_the_first_screen(chat):
    is_kept = (chat.verdicts.judge == "good") | chat.verdicts.id.isin(chat.human.id)
    verdicts = chat.verdicts[is_kept].query("judge != 'broken'")
    text = repr(audit_of(chat._replace(verdicts=verdicts), baseline="llama"))
    assert "poor" not in text[: text.index("Possible ranks")].replace("is poor", "")
    assert re.search(r"poor +0\.\d+ \w+ +[\d.]+ +[\d.]+ +-\n", text)
    alone = audit_of(chat._replace(verdicts=verdicts.query("judge == 'poor'")), baseline="llama")
    text = " ".join(reply(alone._tables))
    assert "No judge has enough verdicts to measure this gap" in text
    assert "We cannot answer that yet" in text and "tested whether" not in text
    assert "No judge can be recommended yet" in said(alone) and "undefined" not in said(alone)
    assert "Next, have the remaining outputs judged" in said(alone)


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
    assert "The judge same could be as good" in said(audit_of(alike, baseline="llama"))


def test_the_reply_says_when_a_judge_has_the_name_of_a_method(chat, result):
    verdicts = chat.verdicts.replace({"judge": {"poor": "llama"}})
    text = " ".join(reply(audit_of(chat._replace(verdicts=verdicts), baseline="llama")._tables))
    assert text.count("llama wrote some of the outputs, and also served as a judge") == 1
    assert "also served as" not in " ".join(reply(result._tables))


def test_undecided_strictness_is_told_with_intervals_and_no_direction(result):
    claims = result._tables.headline("stricter_on_compressed")
    (claim,) = claims.query("judge == 'good'").itertuples()
    assert claim.verdict == "undecided" and claim.low < 0 < claim.high
    text = " ".join(reply(result._tables))
    rows = result.agreement.query("judge == 'good' and statistic == 'false_alarm_rate'")
    row = rows.query("method == 'mistral' and length_bin == '(all)'").iloc[0]
    assert (
        f"{row.estimate:.0%} of the valid outputs from mistral (95% interval {row.low:.0%}" in text
    )
    assert "In that test" not in text


def test_the_studys_own_words(chat, report, visit):
    assert "compress" not in visit(report).locator("main").text_content().lower()
    text = said(audit_of(chat, baseline="llama", group_name="distilled", baseline_name="Teacher"))
    assert 'the baseline "Teacher"' in text and "(compressed)" not in text


def test_a_criterion_in_the_users_own_words_replaces_ours(chat):
    result = audit_of(chat, baseline="llama", criterion="kindness")
    text = " ".join([said(result), *reply(result._tables), result._repr_html_()])
    assert "fails on “kindness” more often" in text
    assert not re.search("chain|RWAC|reasoning|invalid", text)
