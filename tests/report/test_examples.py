"""The lists of labelled outputs and of pairs. All data are made up."""

import pandas as pd
import pytest
from playwright.sync_api import expect

import judgekit
from judgekit.calibration.tables import flips
from judgekit.report.sections import examples
from tests.pages import page_of

PASSAGE = "A passage that all the outputs share. " * 10
# By id: the label, and the verdicts of the judges x and y. The last one's final answer is wrong.
RATINGS = {
    "agreed": (1, 1, 1),
    "x misses": (0, 1, 0),
    "y misses": (0, 0, 1),
    "x rejects": (1, 0, 1),
    "both miss": (0, 1, 1),
    "unjudged": (1, None, 1),
    "unlabelled": (None, 0, 1),
    "wrong answer": (0, 1, 1),
}


@pytest.fixture(scope="module")
def tables():
    ratings = pd.DataFrame(RATINGS, ["label", "x", "y"]).T.rename_axis("id").reset_index()
    outputs = ratings[["id"]].assign(
        method="m",
        question=[f"What is $x_{n}$?" for n in range(len(ratings))],
        context=PASSAGE,
        output="So $\\frac{1}{2}$ of it. Text of " + ratings.id,
        answer_correct=ratings.id != "wrong answer",
    )
    verdicts = ratings.melt("id", ["x", "y"], "judge", "said").rename(columns={"said": "label"})
    human = ratings[["id", "label"]].dropna()
    human = human.assign(annotator="a", note="A note.", failure="wrong_setup")
    return judgekit.audit(outputs, verdicts.assign(explanation="Because."), human)._tables


@pytest.fixture
def explorer(tables, tmp_path, visit):
    page = visit(page_of(tables, examples.explorer_section(tables), tmp_path))
    page.click("h2")
    return page


def expect_shown(page, *ids):
    expect(page.locator(".example:visible > summary")).to_contain_text(list(ids))
    expect(page.locator(".example:visible")).to_have_count(len(ids))


def listed(section):
    return section.blocks[1].values["examples"]


def test_every_labelled_output_is_listed_with_its_question_and_the_worst_first(explorer):
    errors = ["both miss", "x misses", "y misses", "x rejects"]
    expect_shown(explorer, *errors, "agreed", "unjudged", "wrong answer")
    first = explorer.locator(".example").first
    expect(first).to_contain_text("labelled invalid · wrongly accepted by x and y")
    expect(first.locator(".question")).to_be_visible()
    assert first.locator(".question mn").text_content() == "4"
    last = explorer.locator(".example").last
    last.locator("summary").click()
    for part in ("not audited", PASSAGE.strip(), "wrong setup", "A note.", "y (judge)", "Because."):
        expect(last.locator("summary, .texts, .readings").filter(has_text=part)).to_be_visible()
    expect(last.locator("mfrac")).to_be_visible()


def test_the_error_filter_is_about_the_chosen_judge(explorer):
    for judge, error, ids in [
        ("x", "wrongly accepted", ["both miss", "x misses"]),
        ("y", "wrongly rejected", []),
        ("y", "any error", ["both miss", "y misses"]),
        ("x", "no error", ["y misses", "agreed"]),
        ("", "no error", ["agreed", "unjudged"]),
        ("", "wrongly accepted", ["both miss", "x misses", "y misses"]),
    ]:
        explorer.select_option("[name=judge]", value=[judge])
        explorer.select_option("[name=error]", error)
        expect_shown(explorer, *ids)


def test_a_search_finds_all_its_words_in_any_order_and_any_text(explorer):
    for words, ids in [
        ("MISSES  passage note", ["x misses", "y misses"]),
        ('share "of x" text', ["x misses", "x rejects"]),
        ('"misses x"', []),
        ("mfrac", []),
        ("link", []),
    ]:
        explorer.fill("[name=search]", words)
        expect_shown(explorer, *ids)


def test_a_link_opens_its_example_through_a_fold_and_a_filter(tables, explorer):
    anchors = {one.title: one.anchor for one in listed(examples.explorer_section(tables))}
    explorer.select_option("[name=error]", "no error")
    explorer.click("h2")
    explorer.evaluate("anchor => { location.hash = anchor }", anchors["y misses"])
    expect(explorer.get_by_text("Text of y misses")).to_be_in_viewport()
    explorer.reload()
    expect(explorer.get_by_text("Text of y misses")).to_be_in_viewport()
    expect(explorer.locator(".example[open] .own-link")).to_have_attribute(
        "href", f"#{anchors['y misses']}"
    )


def test_print_has_all_that_was_filtered_and_says_how(explorer):
    explorer.fill("[name=search]", "labelled")
    explorer.emulate_media(media="print")
    explorer.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(explorer.locator(".jk-text:visible", has_text=PASSAGE.strip())).to_have_count(6)
    expect(explorer.get_by_text("6 of the 7 examples fit the filters (search: ")).to_be_visible()


def test_a_shared_text_is_stored_once_and_a_full_page_says_what_it_left_out(
    tables, tmp_path, monkeypatch
):
    monkeypatch.setattr(examples, "MAX_CHARACTERS", len(PASSAGE) + 100)
    section = examples.explorer_section(tables)
    assert len(listed(section)) == 2 and "leaves out the last 5" in section.blocks[0]
    assert page_of(tables, section, tmp_path).read_text("utf-8").count(PASSAGE.strip()) == 1


def test_a_label_that_duplicates_share_is_read_once():
    outputs = pd.DataFrame({"id": [*"abc"], "method": [*"bmn"], "question_id": 1, "output": "Same"})
    verdicts = outputs[["id"]].assign(judge="j", label=1)
    human = pd.DataFrame({"id": [*"abab"], "annotator": [*"xxyy"], "label": [0, 0, 0, 1]})
    tables = judgekit.audit(outputs, verdicts, human, baseline="b", names=True)._tables
    section = examples.explorer_section(tables)
    assert "the 2 labelled outputs, and 1 more with the same text" in section.blocks[0]
    for example in listed(section):
        assert sorted(who[0] + said for who, said, _ in example.ratings) == [
            *("jvalid", "xinvalid", "yinvalid", "yvalid")
        ]


def test_grades_are_shown_as_grades_and_differ_from_half_a_grade_on():
    table = pd.DataFrame({"id": [*"abc"], "j": [2, 3.2, 4.5], "person": [3, 3, 4]})
    result = judgekit.audit(table, judge_columns=["j"], human_columns=["person"], scale="1-5")
    found = {one.title: one for one in listed(examples.explorer_section(result._tables))}
    assert found["a"].summary.endswith("labelled 3 · graded too low by j")
    assert found["b"].summary.endswith("labelled 3") and found["b"].ratings[-1][1] == "3.2"
    assert found["c"].summary.endswith("labelled 4 · graded too high by j")
    errors = result.disagreements[["id", "error", "note"]].to_numpy().tolist()
    assert errors == [["a", "false alarm", ""], ["c", "miss", ""]]


def test_a_pair_is_listed_once_with_its_outputs_side_by_side(tmp_path, visit):
    table = pd.DataFrame({"id": [*"pqr"], "j": ["a", "b", "a"], "person": ["tie", "b", "a"]})
    table = table.assign(model_a="x", model_b="y", output_a="Own " + table.id, output_b="Other")
    result = judgekit.audit(table, judge_columns=["j"], human_columns=["person"], scale="pairwise")
    assert list(result.disagreements.id) == ["p"]
    page = visit(page_of(result._tables, examples.explorer_section(result._tables), tmp_path))
    page.click("h2")
    expect_shown(page, "p · x (a) against y (b) · labelled tie · tilted towards a by j", "q", "r")
    page.locator(".example summary").first.click()
    expect(page.locator(".half")).to_have_text(["x (a) Own p", "y (b) Other"])
    own, other = (one.bounding_box() for one in page.locator(".half").all())
    assert own["y"] == other["y"] and own["x"] < other["x"]


def paired(baseline, method, human=None):
    """An audit with these verdicts on the methods b and m, question by question."""
    n = len(baseline)
    outputs = pd.DataFrame({"question_id": [*range(n)] * 2, "method": ["b"] * n + ["m"] * n})
    outputs["id"] = outputs.method + outputs.question_id.astype(str)
    outputs["output"] = "First this. Then " + outputs.id
    verdicts = outputs[["id"]].assign(judge="j", label=baseline + method)
    return judgekit.audit(outputs, verdicts, human, baseline="b")


def test_matched_examples():
    human = pd.DataFrame({"id": ["b0", "m0", "m1"], "annotator": "a", "label": [1, 0, 1]})
    found = paired([1, 1, 1, 0], [1, 0, 0, 1], human).matched_examples
    assert found[["id", "baseline_id", "change", "basis", "judges"]].to_numpy().tolist() == [
        ["m0", "b0", "worse", "labels", ""],
        ["m2", "b2", "worse", "judges", "j"],
        ["m3", "b3", "better", "judges", "j"],
    ]
    assert found.output[0][found.parts_at[0] :] == "m0"


def test_better_pairs_are_not_crowded_out_by_worse_ones(monkeypatch):
    monkeypatch.setattr(flips, "MAX_PAIRS", 10)
    monkeypatch.setattr(examples, "MAX_PAIRS", 5)
    result = paired([1] * 20 + [0] * 2, [0] * 20 + [1] * 2)
    assert list(result.matched_examples.change) == ["worse"] * 8 + ["better"] * 2
    section = examples.pairs_section(result._tables)
    changes = [one.facets["change"][0] for one in listed(section)]
    assert changes == ["worse", "better", "worse", "better", "worse"]
    assert "5 of the 10 pairs in matched_examples.csv" in section.blocks[0]
