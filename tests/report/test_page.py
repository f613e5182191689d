"""The report in a real browser."""

import re

import pandas as pd
from playwright.sync_api import expect

import judgekit
from judgekit.markup import visible
from judgekit.report.sections.domains import domains_section
from judgekit.simulation import Scenario, simulate, true_values
from tests.helpers import audit_of, gap, one
from tests.pages import broken_in_print, page_of


def unfold(page):
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")


def test_the_answer_and_its_plot_fit_the_first_screen_of_a_large_study(large, visit):
    result, folder = large
    page = visit(folder / "report.html")
    for part in ("#answer .answers", "#answer img"):
        box = page.locator(part).first.bounding_box()
        assert box["y"] + box["height"] <= 800 and box["width"] > 500
    corrected = gap(result, "(compressed)", estimator="corrected")
    assert f"{100 * corrected.estimate:.1f} percentage points" in page.inner_text("#answer")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


def test_a_large_study_stays_readable(large, visit):
    result, folder = large
    page = visit(folder / "report.html")
    unfold(page)
    main = page.locator("#answer, #rates, #agreement, #bias").locator(".scroll")
    assert main.evaluate_all("all => all.filter(x => x.scrollWidth > x.clientWidth + 1)") == []
    assert not re.search(r"\bnan\b|\bNone\b", page.inner_text("body"))
    maps = page.locator("#agreement .panels figure")
    assert maps.count() == 6 and maps.first.locator("tbody td").count() == 14 * 4
    kappa = one(result.agreement, method="(all)", judge="a-long-judge-name-0", statistic="kappa")
    assert (
        maps.first.locator("tbody tr")
        .last.locator("td")
        .first.inner_text()
        .startswith(f"{kappa.estimate:.2f}")
    )
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.links].every(link => document.querySelector(link.hash))")


def test_users_text_stays_text(hostile, visit):
    _, folder, text = hostile
    page = visit(folder / "report.html")
    page.click("#disagreements h2")
    for example in (page.locator("#disagreements .example").nth(at) for at in (-1, 0)):
        example.locator("summary").click()
        expect(example.locator(".jk-text")).to_have_text([visible(f"{text}</pre></noscript>")] * 4)
        expect(example.locator(".readings tr").last).to_contain_text("</pre></noscript>")
    assert page.title() == "Judge audit" and page.locator("script").count() == 1
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


def test_model_labels_are_never_called_human(hostile, visit):
    result, folder, _ = hostile
    page = visit(folder / "report.html")
    unfold(page)
    latex = "".join(path.read_text() for path in (folder / "latex").iterdir())
    for text in (page.inner_text("body"), latex, repr(result), result._repr_html_()):
        assert "model-labelled" in text
        assert not re.search("human|annotator", text, re.IGNORECASE)


def test_a_simulated_study_says_so_and_shows_the_truth(tmp_path, visit):
    scenario = Scenario(questions=100, labels=60)
    page = visit(audit_of(simulate(scenario)).with_truth(true_values(scenario)).save(tmp_path))
    assert "This study is simulated" in page.inner_text("header")
    assert "simulated labels" in page.inner_text("header")
    page.click("header [href='#truth']")
    expect(page.locator("#truth table").first).to_be_visible()
    assert page.locator("#truth tbody tr").nth(1).locator("td").first.inner_text() == "65.0"


def test_without_labels_the_page_says_what_is_missing(tmp_path, visit):
    study = simulate(Scenario(questions=100))
    outputs = study.outputs.drop(columns="answer_correct")
    page = visit(judgekit.audit(outputs, study.verdicts, baseline="full_kv").save(tmp_path))
    assert "There are no labels yet" in page.inner_text("header")
    assert "invalid rate" in page.inner_text("#rates").lower()
    assert "RWAC" not in page.inner_text("#answer") + page.inner_text("#rates")
    assert page.locator("#bias, #disagreements, nav [href='#bias']").count() == 0


def test_detail_is_folded_until_a_link_leads_to_it(large, visit):
    page = visit(large[1] / "report.html")
    unfolded = page.locator("section:has(p:visible)").evaluate_all("all => all.map(x => x.id)")
    assert unfolded == ["answer", "leaderboard", "claims", "rates"]
    table = page.locator("#sensitivity table").first
    for _ in range(2):  # The second click leaves the address as it is.
        expect(table).to_be_hidden()
        page.click("nav [href='#sensitivity']")
        expect(table).to_be_in_viewport()
        page.click("#sensitivity h2")


def test_on_a_phone_tables_keep_their_row_names_and_figures_can_be_read(large, visit):
    page = visit(large[1] / "report.html")
    page.set_viewport_size({"width": 390, "height": 800})
    unfold(page)
    figure = page.locator("#agreement figure").first  # A judge and a method name each row.
    expect(figure).to_have_class(re.compile("scrolls"))
    box, name = figure.locator(".scroll"), figure.locator("tbody th").first
    assert "Scroll" in box.evaluate("box => getComputedStyle(box, '::before').content")
    assert box.evaluate("box => (box.scrollLeft = 1000, box.scrollLeft)") > 100
    expect(box).not_to_have_class(re.compile("has-more"))
    assert 0 <= name.bounding_box()["x"] < 20 and name.bounding_box()["width"] < 195
    assert "full_kv" in name.evaluate("name => getComputedStyle(name, '::after').content")
    # An image's natural width is in pixels, of which a figure's type of 9 points has 12.
    sizes = page.evaluate("[...document.images].map(x => 12 * x.width / x.naturalWidth)")
    assert min(sizes) >= 10
    for plot in page.locator("#answer img, #leaderboard img").all():  # Each is seen whole.
        box = plot.bounding_box()
        assert box["x"] + box["width"] <= 390


def test_print_breaks_no_word_and_has_only_the_chosen_task(large, visit):
    result, folder = large
    page, task = visit(folder / "report.html"), result.about["tasks"][2]
    page.click("#parts h2")
    page.select_option("#parts [name=task]", task)
    page.select_option("#parts [name=judge]", "a-long-judge-name-3")
    assert broken_in_print(page) == []
    expect(page.locator("#parts h3:visible")).to_have_text([task])
    expect(page.locator("#parts .panels figure:visible")).to_have_count(2)
    expect(page.locator("#method h3").first).to_be_visible()
    expect(page.locator("#claims details").first.locator("table").first).to_be_visible()
    expect(page.locator("#claims details").last.locator("table:visible")).to_have_count(0)
    whole, *parts = page.locator("#rates figure").first.locator("table").all()
    assert whole.is_hidden() and all(part.is_visible() for part in parts)
    printed = [cell for part in parts for cell in part.locator("td").all_text_contents()]
    assert sorted(printed) == sorted(whole.locator("td").all_text_contents())


def test_models_and_tasks_stand_side_by_side_and_every_choice_has_tables(tmp_path, visit):
    places = [(f"m{model}", f"t{task}") for model in range(4) for task in range(5)]
    places.remove(("m3", "t4"))
    rows = [(*place, f"{place}{n}", int(n < 2)) for place in places for n in range(8)]
    table = pd.DataFrame(rows, columns=["model", "task", "id", "j"])
    table.loc[(table.model == "m1") & (table.task == "t2"), "j"] = 1
    tables = judgekit.audit(table, judge_columns=["j"])._tables
    page = visit(page_of(tables, domains_section(tables), tmp_path))
    page.click("#parts h2")
    lines = page.locator("#parts tbody").first.locator("tr")
    expect(lines).to_have_count(4 + 5 + 19 + 1)
    expect(lines.filter(has_text="m1t2").locator("td").last).to_have_text(re.compile("^0.0"))
    expect(lines.filter(has_text="m1t3").locator("td").last).to_have_text(re.compile("^75.0"))
    assert page.locator("#parts .choosing > :has(table)").count() == 4 + 5 + 19
    choices = page.locator("#parts option").all_inner_texts()
    assert len(choices) == 4 + 5 + 19 and "m3, all tasks" in choices
    for choice in choices[::9]:  # The first to the last.
        page.select_option("#parts select", choice)
        expect(page.locator("#parts .choosing > :has(table):visible h3")).to_have_text([choice])
