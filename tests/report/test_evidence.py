"""The sections that only some reports have, in a real browser."""

import re
import shutil
import subprocess

import pandas as pd
import pytest

import judgekit
from analyses import evidence_data as data
from tests.helpers import one, program

ANCHORS = {
    *("fairness", "quality", "retrieval", "matched", "perturbation", "budgets", "rankings"),
    *("brevity", "end-to-end"),
}


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    given = data.everything(questions=60)
    given["outputs"].loc[70, "decoding"] = '{"temperature": "<script>1</script> & 5% $x^{"}'
    with pytest.warns(judgekit.InputWarning, match="Not a fair comparison"):
        result = judgekit.audit(**given, criterion="faithfulness")
    return result, result.save(tmp_path_factory.mktemp("full")).parent


def anchors(page):
    return set(page.evaluate("[...document.querySelectorAll('section')].map(x => x.id)")) & ANCHORS


def test_every_section_is_filled_and_readable(full, visit):
    result, folder = full
    page = visit(folder / "report.html")
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    assert anchors(page) == ANCHORS and page.locator("script").count() == 1
    text = page.inner_text("body")
    assert not re.search(r"\bnan\b|\bNone\b|chain|\b(in)?valid\b", text)
    assert "Containment match" in text and "Right but unsupported" in text
    rwac = one(result.rwac, method="kv_quant@2bit", estimator="corrected").estimate
    row = page.locator("#quality table").nth(1).locator("tr", has_text="kv_quant@2bit")
    assert row.locator("td").last.inner_text().startswith(f"{100 * rwac:.1f}")
    assert page.locator("#budgets img").count() == 2
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("[...document.links].every(link => document.querySelector(link.hash))")
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_the_latex_tables_compile(full, tmp_path):
    body = "\\clearpage\n".join(path.read_text("utf-8") for path in full[1].glob("latex/*.tex"))
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{body}\\end{{document}}", encoding="utf-8")
    command = [program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stdout[-2000:]
    assert "tab:retrieval_changes" in body


def test_without_their_data_they_are_absent_and_leave_no_old_file(full, visit, tmp_path):
    shutil.copytree(full[1], tmp_path, dirs_exist_ok=True)
    assert (tmp_path / "figures/perturbation.pdf").exists()
    outputs = pd.DataFrame({"id": [1, 2], "method": ["f", "s@8"], "length": 1})
    result = judgekit.audit(outputs, outputs.assign(judge="j", label=1), baseline="f")
    assert anchors(visit(result.save(tmp_path))) == set()
    assert [len(list(tmp_path.glob(f"{name}/*"))) for name in ("figures", "latex")] == [3, 10]


def test_a_first_look_with_no_labels_no_grades_and_gaps_in_the_data(visit, tmp_path):
    given = data.everything(questions=6) | {"human": None}
    outputs = given["outputs"].drop(columns="answer_correct")
    outputs.loc[outputs.method == "full_kv", ["answer_f1", "cache_bytes"]] = None
    given["outputs"] = outputs.assign(task=outputs.question_id % 2)
    page = visit(judgekit.audit(**given).save(tmp_path))
    assert anchors(page) == ANCHORS - {"fairness"}
    assert not re.search(r"\bnan\b", page.inner_text("body"))
    assert "methods need labels" in page.text_content("#rankings")
