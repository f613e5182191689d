"""Time and memory of importing 100,000 and 1,000,000 outputs, beside pandas' `to_sql`."""

import argparse
import json
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

import pandas as pd

import judgekit
from analyses.common import in_new_process, peak_gb, print_markdown


def write_outputs(path, n):
    """Made-up outputs of about 300 characters, whose ids are in no order."""
    with path.open("w") as file:
        for number in range(n):
            row = {"id": f"{number * 2654435761 % 2**32:x}", "method": f"m{number % 12}"}
            row |= {"question_id": number // 12, "answer_correct": number % 4 > 0}
            file.write(json.dumps(row | {"output": f"step {number}. " * 23}) + "\n")


def with_judgekit(path, folder):
    judgekit.Study.init(folder).import_outputs(path)


def with_pandas(path, folder):
    with closing(sqlite3.connect(folder / "peer.sqlite")) as db:
        pd.read_json(path, lines=True).to_sql("outputs", db, index=False)


def measure(job, path):
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        job(path, Path(folder))
        seconds = time.perf_counter() - start
    return seconds, peak_gb()


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for n in (100_000, 1_000_000):
            write_outputs(path := Path(folder) / "outputs.jsonl", n)
            ours, peer = (
                in_new_process(measure, job, path) for job in (with_judgekit, with_pandas)
            )
            rows.append(
                {
                    "outputs": f"{n:,}",
                    "judgekit": f"{ours[0]:.1f} s, {ours[1]:.2f} GB",
                    "pandas, with no checks": f"{peer[0]:.1f} s, {peer[1]:.2f} GB",
                    "times pandas": f"{ours[0] / peer[0]:.1f}",
                }
            )
    print_markdown(pd.DataFrame(rows))


if __name__ == "__main__":
    main()
