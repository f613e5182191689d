"""Time and memory of an audit, beside a pandas join-and-mean of the same tables in the same run."""

import argparse
import tempfile
import time
from functools import cached_property
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

import judgekit
from analyses.common import in_new_process, peak_gb, print_markdown
from analyses.coverage import TWELVE
from judgekit.simulation import Scenario, SimulatedJudge, SimulatedStudy, simulate


def with_further_evidence(table):
    if "method" not in table:
        return table
    rng = np.random.default_rng(0)
    return table.assign(
        method=table["method"].str.replace("evict", "evict@1"),
        answer_f1=rng.random(len(table)).round(2),
        cache_bytes=rng.integers(10**6, 10**7, len(table)),
    )


MAIN_TABLES = ["rates", "gaps", "agreement", "bias", "claims", "flips"]
ALL_TABLES = [
    name for name, member in vars(judgekit.AuditResult).items() if type(member) is cached_property
]
LAYOUTS = {
    "in order": lambda table: table,
    "shuffled": lambda table: table.sample(frac=1, random_state=0),
    "in order, no question_id": lambda table: table.drop(columns="question_id", errors="ignore"),
    "in order, with budgets, F1 and sizes": with_further_evidence,
}


def write_study(n_outputs, folder, layout):
    """Twelve methods, four tasks, three judges and 400 labels."""
    judges = tuple(SimulatedJudge(name=name, missing=0.01) for name in "abc")
    questions = round(n_outputs / len(TWELVE) / 4)
    scenario = Scenario(
        rates=TWELVE, tasks=4, questions=questions, judges=judges, double_labelled=0.25
    )
    for name, table in simulate(scenario)._asdict().items():
        LAYOUTS[layout](table).to_parquet(folder / name, index=False)


def join_and_mean(study):
    joined = study.verdicts.merge(study.outputs, on="id")
    return joined.groupby(["task", "method", "judge", "answer_correct"]).label.mean()


def audited(study, tables):
    result = judgekit.audit(*study[:3], design=study.design, baseline="full_kv")
    for name in tables:
        getattr(result, name)
    return result


def saved(study):
    with tempfile.TemporaryDirectory() as folder:
        audited(study, []).save(folder)


JOBS = {
    "pandas join-and-mean": join_and_mean,
    "audit, the six main tables": lambda study: audited(study, MAIN_TABLES),
    "audit, every table": lambda study: audited(study, ALL_TABLES),
    "audit and save": saved,
}


def measure(job, folder, repeats):
    """Seconds for each repeat, and the process's peak in GB after the first, tables included."""
    study = SimulatedStudy(*(pd.read_parquet(folder / name) for name in SimulatedStudy._fields))
    seconds, peaks = [], []
    for _ in range(repeats):
        start = time.perf_counter()
        JOBS[job](study)
        seconds.append(time.perf_counter() - start)
        peaks.append(peak_gb())
    return seconds, peaks[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    rows = []
    for n_outputs, layout in [(25_000, "in order"), *((1_000_000, name) for name in LAYOUTS)]:
        with tempfile.TemporaryDirectory() as folder:
            in_new_process(write_study, n_outputs, Path(folder), layout)
            runs = {job: in_new_process(measure, job, Path(folder), args.repeats) for job in JOBS}
        peer = median(runs["pandas join-and-mean"][0])
        for job, (seconds, peak) in runs.items():
            rows.append(
                {
                    "outputs": f"{n_outputs:,}",
                    "rows": layout,
                    "job": job,
                    "first call": f"{seconds[0]:.2f} s",
                    "median": f"{median(seconds):.2f} s",
                    "times pandas": f"{median(seconds) / peer:.1f}",
                    "peak memory": f"{peak:.2f} GB",
                }
            )
    print_markdown(pd.DataFrame(rows))


if __name__ == "__main__":
    main()
