import numpy as np
import pytest

import judgekit
from judgekit.records import TEXT_COLUMNS
from judgekit.simulation import Scenario, SimulatedJudge, simulate
from tests.helpers import audit_of


@pytest.fixture
def visit(browser):
    """Open a report on a laptop's screen. Any request or console error fails the test."""
    page, troubles = browser.new_page(viewport={"width": 1280, "height": 800}), []
    page.on("console", lambda message: troubles.append(message.text))
    page.on("request", lambda sent: sent.url.endswith("/report.html") or troubles.append(sent.url))

    def open_report(report):
        page.goto(report.as_uri())
        return page

    yield open_report
    page.close()
    assert [trouble for trouble in troubles if not trouble.startswith("data:")] == []


@pytest.fixture(scope="session")
def large(tmp_path_factory):
    """An audit of 12 methods, 4 tasks and 6 judges, and its folder."""
    methods = ["full_kv", *(f"streaming_llm@{2**k}" for k in range(11))]
    judges = tuple(
        SimulatedJudge(
            name=f"a-long-judge-name-{k}", false_alarm_on_compressed=0.08 * k + 0.04, missing=0.01
        )
        for k in range(6)
    )
    rates = tuple(zip(methods, np.linspace(0.04, 0.7, 12), strict=True))
    scenario = Scenario(rates=rates, judges=judges, tasks=4, questions=100, double_labelled=0.25)
    result = audit_of(simulate(scenario))
    return result, result.save(tmp_path_factory.mktemp("large")).parent


HOSTILE = '=1+1 <script>document.title="ran"</script> $x^{ \\input{no} & 100% _#~\x1b[31m'


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    """A model-labelled audit in which every name and text is markup, its folder, and that text."""
    scenario = Scenario(
        rates=(("full_kv", 0.1), (HOSTILE, 0.5)),
        judges=(SimulatedJudge(name=f"[{HOSTILE}", false_alarm=0.2, missing=0.05),),
        tasks=2,
        questions=60,
        labels=100,
        double_labelled=0.5,
    )
    study = simulate(scenario)
    outputs, verdicts, human, design = (one.assign(id=one.id + HOSTILE) for one in study)
    texts = dict.fromkeys(TEXT_COLUMNS, f"\n{HOSTILE}</pre></noscript>")
    result = judgekit.audit(
        outputs.assign(task=outputs.task + HOSTILE, model=HOSTILE, **texts),
        verdicts.assign(explanation=texts["output"]),
        human.assign(kind="model", annotator=human.annotator + HOSTILE, note=texts["output"]),
        design=design,
        baseline="full_kv",
        group_name=HOSTILE,
        baseline_name=HOSTILE,
    )
    return result, result.save(tmp_path_factory.mktemp("hostile")).parent, HOSTILE
