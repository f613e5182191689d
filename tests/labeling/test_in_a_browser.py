"""The real server and a real browser, from a drawn sample to the audit."""

from contextlib import closing

import pandas as pd
import pytest

from judgekit.assets import asset
from judgekit.context import Context
from tests.helpers import gap, one
from tests.labeling.helpers import (
    EXPLANATION,
    INVALID,
    JUDGE,
    METHODS,
    ON_SERVER,
    ON_SITE,
    VALID,
    WITH_TRACES,
    Annotator,
    case_in,
    current,
    is_valid,
    outputs,
    sql,
)

pytestmark = WITH_TRACES


@ON_SITE
def test_two_annotators_and_an_adjudicator(site, site_study, in_browser):
    # Other tests show their thoughts on the same site, so these differ from theirs.
    table = outputs(8)
    table["output"] = table.output.str.replace("Hm.", "A private thought.")
    study = site_study("[run]\nrecheck = false", table=table)
    pushed = study.label_push()
    assert (pushed.added, pushed.overlapping) == (8, 2)
    queue = sql(
        study,
        "SELECT o.output, wanted FROM draws d JOIN label_items i USING (output) "
        "JOIN outputs o ON key = d.output ORDER BY position",
    )
    order = [case_in(text) for text, _ in queue]
    disputed, agreed = (case_in(text) for text, wanted in queue if wanted == 2)
    skipped = next(case for case in order if case not in (disputed, agreed))

    # Ann is wrong about one item and skips another. Bob gets what she leaves, and is right.
    seen = {"ann": [], "bob": [], "cat": []}
    people = dict(zip(seen, site.sign_up(*seen), strict=True))

    person = in_browser()

    def work(name, link):
        person.sign_in_as(people[name])
        person.start(link)
        while text := person.output():
            seen[name].append(case := case_in(text))
            if (name, case) == ("ann", skipped):
                person.press("Control+Space")
            else:
                person.page.clock.fast_forward(5000)
                is_wrong = (name, case) == ("ann", disputed)
                person.press(*(VALID if is_valid(case) != is_wrong else INVALID))
        assert person.strays == []

    work("ann", pushed.link)
    work("bob", pushed.link)
    assert study.label_pull() == (11, 0, 0, 0, 1, {}, 0)
    assert study.status()["next"] == "judgekit label adjudicate"
    study.label_people(adjudicator="cat@example.org")
    second = study.label_adjudicate()
    assert second.added == 1 and second.link != pushed.link
    work("cat", second.link)
    assert study.label_pull() == (1, 0, 11, 0, 1, {}, 0)

    assert seen["ann"] == order and seen["cat"] == [disputed]
    assert seen["bob"] == [case for case in order if case in (disputed, agreed, skipped)]
    failures = current(study, "label, failure, seconds")
    assert set(failures) == {(1, None, 5), (0, "invalid_formula", 5), (None, None, 0)}

    result = study.audit()
    rates = [one(result.rates, method=name, estimator="human").estimate for name in METHODS]
    assert rates == pytest.approx([1 / 4, 3 / 4])
    assert gap(result, METHODS[1], estimator="human").estimate == pytest.approx(1 / 2)
    assert gap(result, METHODS[1], estimator="judge").estimate == pytest.approx(1)
    work_done = result.study_tables["annotator_work"]
    assert work_done["labels"].tolist() == [7, 3, 1]
    assert work_done["agreement"].tolist()[:2] == [0.5, 0.5]
    assert study.status()["next"] == "judgekit audit"

    # The database's journal may come and go meanwhile.
    files = (path for path in site.data.rglob("*") if not path.name.endswith("-journal"))
    held = b"".join(path.read_bytes() for path in files if path.is_file())
    strata = [name for (name,) in sql(study, "SELECT DISTINCT stratum FROM frame")]
    assert b"Case 7. It is 8." in held
    for secret in (*METHODS, *strata, JUDGE, EXPLANATION, "own-id-", "A private thought."):
        assert secret.encode() not in held


AWKWARD = (
    "<think> a<b and c>d, 2*3*4, __x__ &amp; &#65; `code` $5 and $6, $output {{ x }} \U0001f600\n"
    "    indented\ttabbed  twice\n\n\n"
    "<script>document.title='ran'</script><img src=\"/never\" onerror=\"document.title='ran'\">\n"
    "[link](/never) <!-- unclosed"
)


@ON_SERVER
def test_no_character_is_lost_or_run_in_label_studios_own_editor(
    browser, server, person, team_study, tmp_path
):
    texts = {
        0: f"Case 0. {AWKWARD}",
        1: r"Case 1. \(\sqrt{x} < 1 \text{<img src=/never><b>bold</b>}\) and" + "\0",
        2: "Case 2. " + "Since a<b and 2*3*4 = 24, we go on to the next step.\n" * 4000 + "End.",
    }
    rubric = asset("prompts/rubrics/faithfulness.v1.toml").read_text()
    rubric = rubric.replace("Judge support", "For $5 or $output, <b>&amp; judge support")
    rubric = rubric.replace("It is too garbled", "It is $raw <i>garbled")
    (tmp_path / "own.toml").write_text(rubric)
    study = team_study(
        '[rubric]\nname = "../own.toml"\ntext = "whole"',
        table=outputs(3).assign(output=pd.Series(texts), context=AWKWARD),
    )
    pushed = study.label_push()
    with closing(Annotator(browser, server.url)) as dan:
        dan.sign_in_as(person("dan"))
        page, asked, cases = dan.page, [], set()
        page.on("request", lambda sent: asked.append(sent.url))
        dan.start(pushed.link)
        while text := dan.output():
            cases.add(case := case_in(text))
            if case == 1:
                assert page.locator(".jk-output msqrt").is_visible()
                assert text.replace("\xa0", " ").endswith(
                    "x<1<img src=/never><b>bold</b> and⟨U+0000⟩"
                )
            else:
                assert page.locator(".jk-output").inner_text() == texts[case]
            assert page.locator(".jk-context").inner_text() == AWKWARD
            assert page.locator(".jk-output :is(img, script, b, a)").count() == 0
            assert page.locator(".jk-reference_answer").count() == 0
            assert (
                page.locator(".jk-hint .jk-text").inner_text()
                == Context(study.folder).rubric().criterion
            )
            page.get_by_text("Raw text", exact=True).first.click()
            page.locator(".jk-raw").get_by_text("Case").first.wait_for()
            assert (
                page.locator(".jk-raw").inner_text().endswith(texts[case].replace("\0", "⟨U+0000⟩"))
            )
            if case == 0:
                page.get_by_text("Guide and worked examples").click()
                page.get_by_text("It opened in 1894, after six years").wait_for()
                page.keyboard.press("2")
                page.get_by_text("It is $raw <i>garbled").last.wait_for()
                page.keyboard.press("Control+Enter")
                page.get_by_text("Choose the kind of failure.").wait_for()
                # The dialog zooms in, so a click at the button's position can miss it.
                page.get_by_role("button", name="OK").dispatch_event("click")
                page.get_by_text("Choose the kind of failure.").wait_for(state="hidden")
                page.keyboard.press("8")
                page.get_by_placeholder("Note (optional)").press_sequentially("1 <odd> step")
                dan.press("Tab", "Control+Enter")
            else:
                dan.press("3" if case == 1 else "1", "Control+Enter")
        assert cases == {0, 1, 2} and "ran" not in page.title()
        assert dan.strays == [] and not any("never" in url for url in asked)
    study.label_pull()
    assert current(study, "choice, failure, note") == [
        ("invalid", "incoherent", "1 <odd> step"),
        ("cannot_tell", None, None),
        ("valid", None, None),
    ]
