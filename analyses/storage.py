"""Import 200,000 made-up outputs whose 13 methods share a 2 KB context, beside release 0.2.0."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from analyses.common import print_markdown
from tests.releases import unpack_release

METHODS = 13
IMPORT = """
import json, sys, time, judgekit
from analyses.common import peak_gb
study = judgekit.Study.init(sys.argv[2])
start = time.perf_counter()
study.import_outputs(sys.argv[1])
seconds = time.perf_counter() - start
print(json.dumps([seconds, peak_gb(), (study.folder / "study.sqlite").stat().st_size / 1e6]))
"""


def write_outputs(path, n):
    """Method by method, so that no output stands beside another of its question."""
    questions = -(-n // METHODS)
    with path.open("w") as file:
        for number in range(n):
            method, question = divmod(number, questions)
            row = {"id": f"{number * 2654435761 % 2**32:x}", "method": f"m{method}"}
            row |= {"question_id": question, "question": f"What does passage {question} say?"}
            row["context"] = random.Random(question).randbytes(1024).hex()
            row |= {"answer_correct": number % 4 > 0, "output": f"step {number}. " * 23}
            file.write(json.dumps(row) + "\n")


def measure(source, path):
    """In a process of its own, which takes judgekit from `source`."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", IMPORT, path, folder]
        environment = os.environ | {"PYTHONPATH": str(source)}
        return json.loads(subprocess.check_output(command, cwd=folder, env=environment))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--outputs", type=int, default=200_000)
    parser.add_argument("--repeats", type=int, default=3, help="the median is shown")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sources = {"0.2.0": Path(folder) / "released", "this version": Path(__file__).parents[1]}
        if not unpack_release("0.2.0", sources["0.2.0"]):
            sys.exit("This needs a clone whose history reaches release 0.2.0.")
        write_outputs(path := Path(folder) / "outputs.jsonl", args.outputs)
        runs = [
            [name, *measure(source, path)]
            for _ in range(args.repeats)
            for name, source in sources.items()
        ]
    columns = ["Release", "Seconds", "Peak GB", "Database, MB"]
    medians = pd.DataFrame(runs, columns=columns).groupby("Release").median()
    medians.loc["ratio"] = medians.loc["this version"] / medians.loc["0.2.0"]
    print_markdown(medians.round(2).reset_index())


if __name__ == "__main__":
    main()
