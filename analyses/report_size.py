"""Save and open the largest reports. The data are simulated."""

import shutil
import tempfile
import time

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

import judgekit
from analyses.common import print_markdown
from judgekit.simulation import Scenario, SimulatedJudge, simulate

STEP = "Then we add $x_{%d} = \\frac{1}{2}$, and go on to the next step of the same long argument. "


def paper_sized():
    """3 models, 5 tasks and 13 methods."""
    methods = ["full_kv", *(f"snapkv@{2**k}" for k in range(12))]
    rates = tuple(zip(methods, np.linspace(0.04, 0.7, 13), strict=True))
    judges = tuple(SimulatedJudge(name=name) for name in "abc")
    study = simulate(Scenario(rates=rates, judges=judges, tasks=5, questions=120, labels=600))
    models = pd.factorize(study.outputs.question_id)[0] % 3
    return study._replace(outputs=study.outputs.assign(model=[f"model {n}" for n in models]))


def disputed():
    """About 5,000 disagreements of 16,000 characters, which share their 180 formulas."""
    judges = (SimulatedJudge(name="a", false_alarm=0.45, miss=0.45),)
    rates = (("full_kv", 0.1), ("snapkv@256", 0.5))
    study = simulate(Scenario(rates=rates, judges=judges, questions=7500, labels=11_200))
    text = "".join(STEP % n for n in range(180))
    return study._replace(outputs=study.outputs.assign(output=study.outputs.id + text))


def disputed_and_varied():
    """The same with a Markdown heading in each output, and no formula twice."""
    study = disputed()
    starts = range(0, 180 * len(study.outputs), 180)
    texts = ["## Steps\n" + "".join(STEP % n for n in range(at, at + 180)) for at in starts]
    return study._replace(outputs=study.outputs.assign(output=texts))


def main():
    rows = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for make in (paper_sized, disputed, disputed_and_varied):
            with tempfile.TemporaryDirectory() as folder:
                study, start = make(), time.process_time()
                result = judgekit.audit(
                    study.outputs, study.verdicts, study.human, baseline="full_kv"
                )
                report, saved = result.save(folder), time.process_time() - start
                start = time.perf_counter()
                page.goto(report.as_uri(), timeout=0)
                opened, size = time.perf_counter() - start, report.stat().st_size / 1e6
                examples = page.locator("#disagreements .example").count()
                rows.append((make.__name__, examples, size, opened, saved))
    header = ["Study", "Examples", "MB", "Opens in, s", "Saves in, CPU s"]
    print_markdown(pd.DataFrame(rows, columns=header).round(2))


if __name__ == "__main__":
    main()
