import pandas as pd

import judgekit
from judgekit.report.plan import Plan


def test_a_plan_gives_the_widths_to_expect_of_undecided_claims():
    widths = pd.DataFrame({"budget": [100], "method": "(compressed)", "width": 0.2})
    claims = pd.DataFrame({"labels": [100, 1200], "width": [0.3, 0.125]})
    claims = claims.assign(claim="gap_off", method="(compressed)", judge="a")
    said = " ".join(repr(Plan(widths, claims, "so far")).split())
    assert "Undecided claim 100 1,200 Gap is off: a 30.0 12.5" in said


def test_a_plan_for_chat_models_does_not_call_them_compressed(tmp_path):
    study = judgekit.Study.init(tmp_path)
    (tmp_path / "study.toml").write_text('baseline = "llama"')
    outputs = pd.DataFrame({"id": range(20), "method": ["llama", "mistral"] * 10})
    study.import_outputs(outputs.assign(output="Text " + outputs.id.astype(str)))
    assert study.plan([10]).group == "other"
