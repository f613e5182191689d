"""Compare the processor time of an audit and its `save` with that of another checkout.

DATA is the folder that analyses.d2t makes, with outputs.jsonl, verdicts.csv and human.csv. The two
checkouts run at the same time, so that a busy machine slows both alike. Each run is a new process
that audits and saves twice. The first time counts all since the interpreter started, and the second
is that of a warm process.
"""

import argparse
import compileall
import json
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pandas as pd

from analyses.common import print_markdown

PROGRAM = """
import json, pathlib, sys, tempfile, time
import judgekit
files = [pathlib.Path(sys.argv[1], name) for name in ("outputs.jsonl", "verdicts.csv", "human.csv")]
ends = []
for _ in range(2):
    with tempfile.TemporaryDirectory() as out:
        judgekit.audit(*files, baseline="gpt4o").save(out)
        ends.append(time.process_time())
print(json.dumps({"New process, s": ends[0], "Warm process, s": ends[1] - ends[0]}))
"""


def installed(checkout, folder):
    """A copy of the checkout whose package has its bytecode, as an installed one does."""
    shutil.copytree(checkout, folder, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    compileall.compile_dir(folder / "judgekit", quiet=1)
    return folder


def seconds(folder, data):
    """Python finds the package in its working folder before any other."""
    command = [sys.executable, "-c", PROGRAM, data.resolve()]
    return json.loads(subprocess.check_output(command, cwd=folder))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the root of the other checkout")
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    checkouts = {"other": args.other, "this": Path(__file__).parents[1]}
    with tempfile.TemporaryDirectory() as scratch:
        folders = {name: installed(path, Path(scratch, name)) for name, path in checkouts.items()}
        runs = []
        for _ in range(args.runs):
            with ThreadPoolExecutor() as pool:
                timed = pool.map(partial(seconds, data=args.data), folders.values())
                runs += [{"Checkout": name} | one for name, one in zip(folders, timed, strict=True)]
    medians = pd.DataFrame(runs).groupby("Checkout").median()
    medians.loc["ratio"] = medians.loc["this"] / medians.loc["other"]
    print_markdown(medians.round(2).reset_index())


if __name__ == "__main__":
    main()
