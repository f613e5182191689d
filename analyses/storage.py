"""Import 200,000 made-up outputs whose 13 methods share a 2 KB context: time, memory and size."""

import argparse
import json
import random
import tempfile
import time
from pathlib import Path

import pandas as pd

import judgekit
from analyses.common import in_new_process, peak_gb, print_markdown

METHODS = 13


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


def measure(path):
    with tempfile.TemporaryDirectory() as folder:
        study = judgekit.Study.init(folder)
        start = time.perf_counter()
        study.import_outputs(path)
        seconds = time.perf_counter() - start
        return seconds, peak_gb(), (study.folder / "study.sqlite").stat().st_size / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--outputs", type=int, default=200_000)
    parser.add_argument("--repeats", type=int, default=3, help="the median is shown")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_outputs(path := Path(folder) / "outputs.jsonl", args.outputs)
        runs = [in_new_process(measure, path) for _ in range(args.repeats)]
        sizes = {"Outputs": f"{args.outputs:,}", "File, MB": round(path.stat().st_size / 1e6)}
    medians = pd.DataFrame(runs, columns=["Seconds", "Peak GB", "Database, MB"]).median()
    print_markdown(pd.DataFrame([sizes | medians.round(2).to_dict()]))


if __name__ == "__main__":
    main()
