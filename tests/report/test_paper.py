"""The files for a paper say what the claims say, and no more. All data are made up."""

import random
import re
import string

import pandas as pd
import pytest

import judgekit
from judgekit.report.display import Cell, DisplayTable, signed_points
from judgekit.report.paper import escaped, latex_table, paper_files
from judgekit.report.wording import count
from tests.helpers import blocks, gap, tables_of
from tests.pages import compiled, latex_faults, smallest_type

CLAIMS = [
    *("gap_overstated", "gap_understated"),
    *("stricter_on_compressed", "stricter_on_short", "gap_at_equal_length"),
]
# What the reply says of each study below, and of no other.
TOLD = {
    "fair": ["found no bias in the judge", "rule out a true gap that is 20% smaller"],
    "harsh": [
        "exaggerates the gap",
        "The judge is stricter on small",
        "stricter on short outputs.",
    ],
    "lenient": ["understates the gap", "rejects fewer outputs"],
    "no gap": ["there is no notable difference"],
    "tiny": ["The comparison was inconclusive", "we cannot tell whether there is a difference"],
}


def outputs(n, invalid=0.5, on_small=0.0, on_short=0.0, misses=0.0):
    """`n` for each method and length. The baseline's rate is 10%, and the others are shares."""
    kinds = []
    for method, rate, excess in (("full", 0.1, 0), ("small", invalid, on_small)):
        for length, more in ((50, on_short), (200, 0)):
            bad = round(n * rate)
            alarms, missed = round((n - bad) * (excess + more)), round(bad * misses)
            counts = {(0, 0): bad - missed, (1, 0): missed, (0, 1): alarms}
            counts[1, 1] = n - bad - alarms
            kinds += [(k, method, *said, {"length": length}) for said, k in counts.items()]
    return blocks(*kinds)


# The outputs, and the verdicts that they should give in the order of CLAIMS.
STUDIES = {
    "fair": (outputs(600), "no no no no yes"),
    "harsh": (outputs(600, on_small=0.5, on_short=0.3), "yes no yes yes yes"),
    "lenient": (outputs(600, misses=0.5), "no yes undecided undecided yes"),
    "no gap": (outputs(1500, invalid=0.1), "undecided undecided no no no"),
    "tiny": (outputs(5, invalid=0.2), " ".join(["undecided"] * 5)),
}


def written(data, kind="human", waiting=0):
    """The pooled claims, and each file's text. `waiting` drawn outputs have no label yet."""
    outputs, verdicts, human = tables_of(data)
    design = outputs[["id"]].assign(stratum="all", probability=1)
    human = human[waiting:].assign(kind=kind)
    human = pd.concat([human, human.assign(annotator="b")])  # This shows that they do not err.
    result = judgekit.audit(outputs, verdicts, human, design=design, baseline="full")
    claims = result.claims.query("method == '(compressed)'").set_index("claim").loc[CLAIMS]
    files = paper_files(result._tables, "")
    return claims, {name.removeprefix("latex/"): text.decode() for name, text in files.items()}


@pytest.mark.parametrize("study", STUDIES)
def test_each_verdict_is_told_as_it_is(study):
    data, expected = STUDIES[study]
    claims, files = written(data)
    assert list(claims.verdict) == expected.split()
    for name in ("reply.md", "reply.tex", "appendix.tex"):
        assert all(phrase in files[name].replace("\\%", "%") for phrase in TOLD[study])
        others = [phrase for other in TOLD.keys() - {study, "fair"} for phrase in TOLD[other]]
        assert not [phrase for phrase in others if phrase in files[name]]
    assert ("found that it is biased." in files["reply.md"]) == (study in ("harsh", "lenient"))
    assert not re.search(r"\?|--|judgekit |Next,|chain|RWAC|compress", files["reply.md"])
    assert not re.search("provisional|model-labelled", "".join(files.values()))


@pytest.mark.filterwarnings("ignore::judgekit.InputWarning")
@pytest.mark.parametrize(
    "data, early",
    [
        (outputs(50, invalid=0.26), "gap_at_equal_length"),
        (outputs(100, on_small=0.05), "stricter_on_compressed"),
        (outputs(100, on_short=0.05), "stricter_on_short"),
        (outputs(100, on_small=0.36), "gap_overstated"),
    ],
)
def test_a_provisional_verdict_is_called_so_where_it_stands(data, early):
    claims, files = written(data, waiting=1)
    assert claims.provisional[early]
    for name in ("reply.md", "reply.tex"):
        assert "although more labels are needed to confirm that" in files[name]
    for name in ("methods.md", "methods.tex"):
        assert "provisional" in files[name]


def test_a_models_labels_are_called_so_in_every_file():
    _, files = written(outputs(50), kind="model")
    assert len(files) == 5
    for text in files.values():
        assert "model-labelled" in text
        assert not re.search("human|annotator", text, re.IGNORECASE)


def test_without_labels_nothing_is_decided():
    result = judgekit.audit(*tables_of(STUDIES["harsh"][0])[:2], baseline="full")
    files = paper_files(result._tables, "")
    assert b"no figure is checked or corrected" in files["latex/methods.md"]
    assert b"do not have yet" in files["latex/reply.md"] and b"found" not in files["latex/reply.md"]


@pytest.mark.parametrize(
    "study, columns", [("large", "onecolumn"), ("large", "twocolumn"), ("hostile", "onecolumn")]
)
def test_all_the_latex_compiles_within_the_margins(study, columns, request, tmp_path):
    latex = request.getfixturevalue(study)[1] / "latex"
    assert latex_faults(latex, columns, tmp_path) == []
    text = "".join(path.read_text("utf-8") for path in latex.glob("*.tex"))
    labels = re.findall(r"\\label\{(tab:.*?)\}", text)
    assert len(set(labels)) == len(labels) == text.count(r"\caption{") > 15


def test_no_table_is_set_below_7_points(large, tmp_path):
    latex = large[1] / "latex"
    appendix = (latex / "appendix.tex").read_text()
    # The equations' subscripts are smaller, as everywhere.
    body = re.sub(r"\\subsection\{Method\}.*?(?=\\subsection)", "", appendix, flags=re.DOTALL)
    body += (latex / "rates.tex").read_text()
    assert compiled(body, "onecolumn", tmp_path) == []
    assert smallest_type(tmp_path / "onecolumn.pdf") >= 7


def test_the_appendix_has_each_task_and_the_limits_of_the_bins(large):
    result, folder = large
    appendix = (folder / "latex/appendix.tex").read_text()
    low, high = map(count, result.about["length_edges"])
    assert f"{{medium}} & {{over {low}, up to {high}}}" in appendix
    by_task = appendix[appendix.index("Results by model and task") :]
    for task in result.about["tasks"]:
        row = gap(result, "(compressed)", estimator="corrected", task=task)
        *_, line = (x for x in by_task.splitlines() if x.startswith(f"{{{escaped(task)}}}"))
        assert f"{{+{100 * row.estimate:.1f}}}" in line.split(" & ")[-1]


def test_greek_letters_are_set_as_such(tmp_path):
    greek = "".join(filter(str.isalpha, map(chr, range(0x386, 0x3CF)))) + "ϑϕϵ\N{MICRO SIGN}"
    given, verdicts, human = tables_of(outputs(20))
    given = given.assign(method=given.method.replace("small", "λ=0.5 Δ 中"))
    result = judgekit.audit(given, verdicts.assign(judge="jé-β"), human, baseline="full")
    appendix = paper_files(result._tables, "")["latex/appendix.tex"].decode()
    assert r"$\lambda$=0.5 $\Delta$ (U+4E2D)" in appendix and r"jé-$\beta$" in appendix
    table = DisplayTable(greek, ["Name", greek], [[greek, "1"]], latex_name="greek")
    assert compiled(appendix + latex_table(table, ""), "twocolumn", tmp_path) == []


def test_tables_of_any_shape_and_names_fit_a_page(tmp_path):
    chance, floats = random.Random(0), []
    letters = [string.ascii_lowercase, "MWm@%_#&", string.printable[:95], "ωΩΞψ0123456789 "]

    def name():
        return "".join(chance.choices(chance.choice(letters), k=chance.choice([3, 12, 30, 70])))

    figure = Cell(signed_points(-0.888), f"[{signed_points(-1)}, {signed_points(1)}]")
    for number in range(20):
        keys, others, lines = (chance.choice(x) for x in ([1, 2, 4], [1, 3, 12], [1, 6, 40]))
        rows = [[name() for _ in range(keys)] + [figure] * others for _ in range(lines)]
        header = [name() for _ in range(keys + others)]
        groups = chance.choice([[], [("", keys), (name(), others)]])
        table = DisplayTable(name(), header, rows, keys, groups, [name()], f"t{number}")
        floats.append(latex_table(table, ""))
        assert floats[-1].count("88.8") >= lines * others
    assert compiled("\\clearpage\n".join(floats), "onecolumn", tmp_path) == []
