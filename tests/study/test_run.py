"""`run` goes as far as it can, says what it needs, and goes on when run again."""

import shutil

import openpyxl
import pytest

import judgekit
from judgekit.config import load_config
from judgekit.config.templates import TEMPLATES
from judgekit.context import Context
from judgekit.generation.methods.specs import check_protocol, parse_method
from judgekit.labeling import stage as labeling
from tests.helpers import one
from tests.judges.server import Server, error
from tests.judges.studies import configure, hosted, outputs_of, study_of

SHEETS = '[run]\nlabels = 400\nqueue = "sheet"'


@pytest.fixture
def server():
    with Server() as server:
        yield server


def fill_in(path, annotator, decide, rows=None):
    book = openpyxl.load_workbook(path)
    header, *body = book.worksheets[0].iter_rows()
    for cells in body[:rows]:
        row = {name.value: cell for name, cell in zip(header, cells, strict=True)}
        row["annotator"].value = annotator
        row["label"].value = "valid" if decide(row["output"].value) else "invalid"
    book.save(path)


def run_labeling(study):
    """The last stage of `run`, without the report, which is slow to save."""
    return labeling.run(Context(study.folder))


def test_from_nothing_to_a_finished_study(tmp_path, server):
    study = judgekit.Study.init(tmp_path)
    assert study.run().needs == "outputs"
    study.import_outputs(outputs_of(24))
    assert study.run().needs == "judges"

    priced = hosted(server, name="paid", model="paid", input_price=100, output_price=1)
    configure(study, priced, hosted(server, name="free"), more=SHEETS)
    asked = []
    ran = study.run(confirm=lambda forecast: bool(asked.append(forecast)))
    assert ran.needs == study.run().needs == "permission" and "$" in asked[0]
    assert {body["model"] for body in server.bodies} == {"m"} and ran.report.exists()

    assert study.run(confirm=lambda _: True, max_cost=1).needs == "judges"
    assert not study.status()["waves"]
    ran = study.run(confirm=lambda _: True)
    assert (ran.needs, len(server.bodies)) == ("labels", 48) and "24 outputs" in ran.message
    assert run_labeling(study).link == ran.link

    fill_in(ran.link, "a", lambda text: "BROKEN" not in text, rows=10)
    ran = run_labeling(study)
    assert "14 outputs" in ran.message
    fill_in(ran.link, "b", lambda text: "BROKEN" not in text)
    assert (
        run_labeling(study).needs is None
    )  # No label contradicts the judges, so none is rechecked.

    study.import_human(outputs_of(1)[["id"]].assign(annotator="c", label=1))
    ran = study.run()
    assert ran.needs == "adjudication"
    fill_in(ran.link, "d", lambda text: False)
    assert study.run().needs is None and len(server.bodies) == 48
    rate = one(study.audit().rates, method="full_kv", estimator="corrected")
    assert rate.estimate == pytest.approx(4 / 12)


def test_a_correction_outlives_the_sheet_that_it_corrects(tmp_path, server):
    study = study_of(tmp_path, 12, hosted(server), more=SHEETS)
    study.judge()
    study.sample(12)
    sheet = run_labeling(study).link
    copy = shutil.copy(sheet, tmp_path / "copy.xlsx")
    fill_in(sheet, "a", lambda text: True)
    run_labeling(study)
    fill_in(copy, "a", lambda text: False, rows=1)
    study.import_human(copy)
    run_labeling(study)
    assert study.label_history().query("current").label.sum() == 11


def test_nothing_is_drawn_while_a_judge_is_stopped(tmp_path, server):
    server.answer = lambda body: error(401, "No")
    study = study_of(tmp_path, 6, hosted(server), more=SHEETS)
    assert study.run() == ("judges", study.run().message, None, None, None)
    assert not study.status()["waves"]


@pytest.mark.parametrize("template", TEMPLATES)
def test_every_template_starts_a_valid_study(tmp_path, template):
    study = judgekit.Study.init(tmp_path, template=template)
    config = load_config(tmp_path / "study.toml")
    assert study.status()["next"] and bool(config.generation) == (template != "own")
    for name in config.generation.methods if config.generation else ():
        check_protocol(parse_method(name), config.generation.protocol)
        assert set(config.audit.compressed or ()) <= set(config.generation.methods)
    with pytest.warns(judgekit.InputWarning, match="was kept"):
        judgekit.Study.init(tmp_path, template="rag" if template != "rag" else "replay")
    assert load_config(tmp_path / "study.toml") == config
