"""The embedded server's page, in a real browser. All outputs and labels are simulated."""

import re

from playwright.sync_api import expect

from judgekit.labeling.embedded import HOLD_SECONDS
from tests.labeling.firefox import firefox
from tests.labeling.helpers import (
    INVALID,
    LAPTOP,
    ON_SITE,
    PASSWORD,
    VALID,
    case_in,
    configure_more,
    current,
    outputs,
    project_of,
)

pytestmark = ON_SITE
expect.set_options(timeout=60_000)

SINGLE = "overlap_share = 0"
LONG = "\n\nSince a<b and 2*3*4 = 24, we go on to the next step, which is much like this one." * 90
WIDE = r"Simplify \[" + " + ".join(rf"\frac{{x^{{{n}}}}}{{{n}y + 1}}" for n in range(2, 11)) + r"\]"
FORMULA_FITS = """const formula = document.querySelector('.jk-question math');
    return formula.scrollWidth > 500 && formula.scrollWidth <= formula.clientWidth + 1"""
POLL_MS = 10_000


def pulled(study, columns="choice, note"):
    study.label_pull()
    return current(study, columns)


def scroll_of(page):
    return page.locator("#reading").evaluate("pane => pane.scrollTop")


def test_reading_and_the_keyboard(site, site_study, in_browser):
    script = "<img src=/never onerror=\"document.title='ran'\">"
    table = outputs(2).assign(output=[f"## Case {n}. {script}{LONG}" for n in range(2)])
    study = site_study(SINGLE, table=table)
    ann = in_browser(*site.sign_up("ann"), study.label_push().link)
    page = ann.page
    page.emulate_media(color_scheme="dark")
    expect(page.locator(".jk-output h2")).to_contain_text(script)
    assert page.locator(".jk-output").bounding_box()["width"] < 650
    assert page.locator("#anchor").bounding_box()["width"] < 400
    expect(page.locator("body")).to_have_css("background-color", "rgb(27, 29, 33)")
    page.emulate_media(color_scheme="light")

    page.locator("#reading").evaluate("pane => pane.scrollTop = 2000")
    for part in (".jk-question", "#submit", "[value=cannot_tell]"):
        expect(page.locator(part)).to_be_in_viewport()
    ann.type("r")
    expect(page.locator(".jk-raw")).to_contain_text("## Case")
    assert 1500 < scroll_of(page) < 3500
    ann.type("r")
    assert scroll_of(page) == 2000

    # The guide takes the keys while it is open, and gives them back at once.
    ann.type("g", *VALID, "Escape", "n")
    page.keyboard.type("1 <odd> step")
    assert page.locator(":checked").count() == 0
    ann.type("Escape", "2", "5")
    page.reload()
    expect(page.locator("textarea")).to_have_value("1 <odd> step")
    ann.press("n", "Control+Enter")
    assert ann.strays == [] and page.title() == "Labelling"
    assert pulled(study, "failure, note") == [("invalid_formula", "1 <odd> step")]


def test_passages_on_a_laptop_and_a_phone_and_a_wide_formula(site, site_study, in_browser):
    table = outputs(2).assign(context=LONG, question=["What is 1 + 1?", WIDE])
    study = site_study(f'{SINGLE}\n[rubric]\nname = "faithfulness"', table=table)
    ann = in_browser(*site.sign_up("ann"), study.label_push().link)
    page = ann.page
    for _ in range(2):
        page.set_viewport_size(LAPTOP)
        if case_in(ann.output()) == 1:
            page.wait_for_function(f"() => {{ {FORMULA_FITS} }}")
        ann.type("PageDown")
        page.wait_for_function("() => document.getElementById('reading').scrollTop > 200")
        for part in (".jk-question", ".jk-output", "#submit"):
            expect(page.locator(part)).to_be_in_viewport(ratio=1)

        page.set_viewport_size({"width": 390, "height": 844})
        passages, submit = (page.locator(x).bounding_box() for x in (".jk-context", "#submit"))
        assert passages["width"] > 330 and submit["y"] > passages["y"] + passages["height"]
        assert page.evaluate("document.scrollingElement.scrollWidth") == 390
        page.locator("[value=valid]").click()
        ann.press("Control+Enter")
        assert page.evaluate("scrollY") == 0


def test_an_item_is_held_while_someone_reads_and_released_when_idle(site, site_study, in_browser):
    study = site_study(SINGLE, n=4, draw=2)
    project, (reader, bob) = project_of(pushed := study.label_push()), site.sign_up("ann", "bob")
    ann = in_browser(reader, pushed.link)
    page, read = ann.page, case_in(ann.output())

    site.let_pass(HOLD_SECONDS + 1)
    with page.expect_response("**/holds/**"):
        page.clock.fast_forward(HOLD_SECONDS * 1000)
    assert bob.work(project) != [read] and bob.next(project)["progress"]["held"] == 1

    renewals = []
    page.route("**/holds/**", renewals.append)
    page.clock.fast_forward("11:00")
    site.let_pass(11 * 60)
    page.clock.fast_forward(HOLD_SECONDS * 1000)
    assert case_in(bob.next(project)["data"]["raw"]) == read
    assert ann.output() and renewals == []
    page.unroute_all()

    ann.press(*VALID)  # Her label still counts.
    expect(page.locator("#end")).to_contain_text("Nothing is left")
    assert len(pulled(study)) == 2
    study.sample(2)
    study.label_push()
    page.clock.fast_forward(POLL_MS)
    expect(page.locator("#progress")).to_have_text("1 done, 2 left for you")
    bob.next(project)
    ann.press(*VALID)
    expect(page.locator("#end")).to_contain_text("Colleagues are reading")


def test_correcting_and_withdrawing(site, site_study, in_browser):
    study = site_study(SINGLE, n=4)
    ann = in_browser(*site.sign_up("ann"), study.label_push().link)
    page, state = ann.page, ann.page.locator("#state")
    ann.press(*VALID)
    ann.press(*VALID)
    newest = ann.output()
    ann.press("<")
    ann.press("<")
    ann.press("c")
    assert ann.output() == newest
    ann.press("<")

    # From here on, a request that only reads is never answered. No key may depend on one.
    page.route("**/api/**", lambda sent: sent.request.method == "GET" or sent.continue_())
    ann.type("3")
    expect(state).to_contain_text("Not saved")
    ann.type(">")
    expect(page.get_by_role("dialog")).to_contain_text("Discard it?")
    ann.type("Escape", "Control+Enter")
    expect(state).to_contain_text(": saved")
    ann.type("Control+Space")
    expect(page.get_by_role("dialog")).to_contain_text("Withdraw your label?")
    assert sorted(pulled(study, "choice")) == [("cannot_tell",), ("valid",)]
    page.locator("#asking .main").click()
    expect(state).to_contain_text("skipped")
    assert sorted(pulled(study, "choice")) == [("skip",), ("valid",)]


def test_a_stale_tab_asks_before_it_replaces_an_answer(site, site_study, in_browser):
    study = site_study(SINGLE, n=2)
    link, (person,) = study.label_push().link, site.sign_up("ann")
    first, stale = in_browser(person, link), in_browser(person, link)
    assert first.output() == stale.output()
    first.press("2", "5", "n", "x", "Control+Enter")

    stale.type(*VALID)
    question = stale.page.get_by_role("dialog")
    expect(question).to_contain_text(re.compile("another tab: Invalid, .*with the note “x”"))
    stale.type("Escape")
    expect(stale.page.locator("#state")).to_contain_text("Not saved")
    assert pulled(study) == [("invalid", "x")]

    # Now both tabs show the stored label, and the first changes it again.
    first.press("<")
    first.type("3", "Control+Enter")
    expect(first.page.locator("#state")).to_contain_text(": saved")
    stale.type("Control+Enter")
    expect(question).to_contain_text("Cannot tell")
    question.get_by_role("button", name="Replace").click()
    expect(stale.page.locator("#state")).to_contain_text(": saved")
    assert pulled(study) == [("valid", None)]


def test_the_page_reopens_on_a_correction_that_was_not_saved(site, site_study, in_browser):
    study = site_study(SINGLE, n=2)
    ann = in_browser(*site.sign_up("ann"), study.label_push().link)
    corrected = ann.output()
    ann.press(*VALID)
    ann.press("<")
    ann.page.route("**/api/annotations/**", lambda sent: sent.abort())
    ann.type("3", "n", "x", "Control+Enter")
    expect(ann.page.locator("#state")).to_contain_text("Not saved. The server does not answer.")
    ann.page.unroute_all()

    ann.page.goto(site.url)
    expect(ann.page.locator("#state")).to_contain_text("the old answer still counts")
    assert ann.output() == corrected
    ann.type("Control+Enter")
    expect(ann.page.locator("#state")).to_contain_text(": saved")
    assert pulled(study) == [("cannot_tell", "x")]
    ann.page.reload()
    assert ann.output() != corrected


def test_a_skipped_item_that_a_colleague_has_labelled(site, site_study, in_browser):
    pushed, (skipper, bob) = site_study(SINGLE, n=2).label_push(), site.sign_up("ann", "bob")
    ann = in_browser(skipper, pushed.link)
    ann.press("Control+Space")
    assert len(bob.work(project_of(pushed))) == 1
    ann.press("<")
    ann.type(*VALID)
    state = ann.page.locator("#state")
    expect(state).to_contain_text("A colleague has labelled this item since you skipped it")
    expect(state).not_to_contain_text("again")
    ann.press("c")  # Nothing is left to discard.


def test_open_pages_move_to_a_new_round_and_say_why(site, site_study, in_browser):
    study = site_study(SINGLE, n=2)
    link, people = study.label_push().link, site.sign_up("ann", "bob")
    ann, bob = (in_browser(person, link) for person in people)
    # Ann submits before her page has heard of the restart, and Bob only reads.
    configure_more(study, '[rubric]\ntext = "whole"')
    study.label_push(restart=True)
    ann.type(*VALID)
    bob.page.clock.fast_forward(POLL_MS)
    for annotator in (ann, bob):
        guide = annotator.page.get_by_role("dialog")
        expect(guide.get_by_text("has changed the question")).to_be_visible()
        annotator.type("Escape")
        assert "<think>" in annotator.output()
    ann.press(*INVALID)
    assert pulled(study, "round, choice") == [(2, "invalid")]


def test_an_adjudicator_starts_in_adjudication_and_is_not_barred(site, site_study, in_browser):
    study = site_study("overlap_share = 1\noverlap_labels = 3", n=4)
    project, (ann, bob, person) = project_of(study.label_push()), site.sign_up("ann", "bob", "cat")
    order = ann.work(project)
    bob.work(project, lambda case: "invalid" if case in order[:2] else "valid")
    cat = in_browser(person, site.url)
    page = cat.page
    assert case_in(cat.output()) == order[0]

    study.label_adjudicate()
    study.label_people(adjudicator=person.email)
    page.clock.fast_forward(POLL_MS)
    expect(page.get_by_role("link", name="Adjudication (2 left)")).to_be_visible()
    cat.type(*VALID)
    expect(page.get_by_role("dialog")).to_contain_text("kept for adjudication")
    page.get_by_role("button", name="Go to the next item").click()
    expect(page.locator(".jk-output")).to_contain_text(f"Case {order[2]}.")

    cat.start(site.url)
    expect(page.locator("[aria-current=page]")).to_have_text("Adjudication")
    cat.press(*VALID)
    cat.press(*VALID)
    expect(page.locator("#end")).to_contain_text("another has work for you")
    with page.expect_navigation():
        cat.type("Enter")
    assert case_in(cat.output()) == order[2]
    expect(page.locator("#progress")).to_have_text("0 done, 2 left for you")


def test_signing_up_and_in(site, site_study, in_browser):
    study, email = site_study(SINGLE, n=2), "Ann@example.org"
    pushed, invite = study.label_push(), site.invite_link
    ann = in_browser()
    page, alarm = ann.page, ann.page.get_by_role("alert")
    page.goto(invite)
    expect(page.get_by_role("banner")).to_have_text("Labelling for R&D <study>")
    expect(page.locator("input:visible")).to_have_count(2)
    ann.send_form(email=email, password=PASSWORD)
    page.get_by_role("button", name="Start labelling").click()

    page.get_by_role("link", name="Password").click()
    ann.send_form(password="not the present one", new_password="my own new password")
    expect(alarm).to_have_text("That is not your present password.")
    ann.send_form(password=PASSWORD, new_password="my own new password")
    page.get_by_role("link", name="Go on labelling").click()
    assert ann.output()
    with page.expect_navigation():
        page.get_by_role("link", name="Sign out").click()

    page.goto(invite)
    ann.send_form(email=email, password=PASSWORD)
    expect(alarm).to_contain_text("has an account already")
    page.goto(pushed.link)
    expect(page.get_by_role("main")).to_contain_text("forgotten your password")
    ann.send_form(email=email, password=PASSWORD)
    expect(alarm).to_contain_text("do not match")
    ann.send_form(password="my own new password")
    assert page.url == f"{site.url}/label/{project_of(pushed)}" and ann.output()

    study.label_people(close=email)
    page.reload()
    ann.send_form(email=email, password="my own new password")
    expect(alarm).to_contain_text("This account is closed")
    ann.context.clear_cookies()
    ann.send_form(password="my own new password")
    expect(page.get_by_role("heading")).to_have_text("That form was out of date")
    page.goto(invite)
    expect(page.get_by_role("heading")).to_have_text("This invite link no longer works")
    assert page.locator("form").count() == 0 and ann.strays == []


def test_in_firefox(site, site_study, tmp_path):
    study = site_study(SINGLE, table=outputs(2).assign(question=WIDE))
    study.label_push()
    with firefox(tmp_path / "profile") as page:
        page.open(site.invite_link)
        page.wait_until("return document.activeElement.name === 'email'")
        page.type("ann@example.org", "Tab", PASSWORD, "Enter")
        page.wait_until("return document.querySelector('#guide[open]') !== null")
        page.type("Escape")
        page.wait_for_text("#reading", "Case")
        page.wait_until(FORMULA_FITS)
        page.type("25n", "a note", "Control+Enter")
        page.wait_for_text("#progress", "1 done")
        page.type("<")
        page.wait_for_text("#state", "saved")
        page.type("Control+Space")
        page.wait_for_text("#asking[open]", "Withdraw your label?")
        page.type("Escape", "3", "Control+Enter")
        page.wait_for_text("#state", ": saved")
    assert pulled(study) == [("cannot_tell", "a note")]
