"""Check that this checkout gives a release's results, files, request bodies and content keys.

Both audit the bundled study, simulated worlds and, given their folder, d2t and mtrag. Both also
generate with a tiny random model and judge on a loopback server. Last, each goes on with the
release's study, where nothing may be generated or judged again. Any difference is listed.
"""

import argparse
import difflib
import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from analyses import evidence_data
from analyses.coverage import SCENARIOS
from judgekit.assets import asset
from judgekit.simulation import Scenario, SimulatedJudge, simulate, true_values
from tests.generation.studies import save_tiny_model, study_in
from tests.helpers import awkward_study
from tests.judges.server import Says, Server, user_text, verdict
from tests.releases import COMMITS, unpack_release

ROOT = Path(__file__).parents[1]
TABLES = ("outputs", "verdicts", "human", "design")


def worlds(data):
    """The arguments of each audit. `save` and `truth` say what else to do with it."""
    bundled = asset("exports/real_study")
    settings = json.loads((bundled / "manifest.json").read_text())["settings"]
    found = {"bundled": {name: bundled / f"{name}.parquet" for name in TABLES} | settings}
    for name, baseline in {"d2t": "gpt4o", "mtrag": "reference"}.items() if data else ():
        files = ("outputs.jsonl", "verdicts.csv", "human.csv")
        found[name] = {file.partition(".")[0]: data / name / file for file in files}
        found[name]["baseline"] = baseline
    judges = (
        SimulatedJudge(name="fair", scores=True, missing=0.02),
        SimulatedJudge(name="harsh", false_alarm_on_compressed=0.35),
    )
    scenario = Scenario(judges=judges, tasks=2, double_labelled=0.25, annotator_error=0.03)
    found["with truth"] = simulate(scenario)._asdict() | {"truth": true_values(scenario)}
    found["oversampled"] = simulate(replace(scenario, oversample=True, seeds=2))._asdict()
    found["no labels"] = found["oversampled"] | {"human": None, "design": None}
    found["everything"] = evidence_data.everything(questions=60) | {"criterion": "faithfulness"}
    found = {name: {"baseline": "full_kv", "save": True} | one for name, one in found.items()}
    for name, case in SCENARIOS.items():
        found[name + " (coverage)"] = simulate(case)._asdict() | {"baseline": "full_kv"}
    for seed in range(40):
        world = dict(zip(TABLES, awkward_study(seed), strict=True))
        if seed % 3 == 0 and world["human"] is not None:
            world["human"] = world["human"].assign(kind="model")
        world |= {
            "criterion": ("chain", "faithfulness")[seed % 2],
            "save": seed % 4 == 0 or seed < 7,
        }
        found[f"awkward {seed}"] = world | {"baseline": "full"}
    return found


def write_study(folder, server):
    model = save_tiny_model(folder / "model", seed=0)
    methods = ["full_kv", "knorm@4", "knorm@8", "kv_quant@4bit", "no_think", "knorm@4+e2e"]
    study = study_in(
        folder / "study",
        model,
        task={"grader": "contains"},
        methods=methods,
        seeds=[0, 1],
        perturb=["end"],
        max_answer_tokens=80,
    )
    with (study.folder / "study.toml").open("a") as file:
        for provider in ("openai", "anthropic"):
            file.write(f'[[judges]]\nname = "{provider}"\nprovider = "{provider}"\nmodel = "m"\n')
            file.write(f'base_url = "{server.base_url(provider)}"\n')


def answer(body):
    number = sum(map(ord, user_text(body)))
    return Says("No verdict." if number % 11 == 0 else verdict(number % 3 > 0))


def record(source, inputs, out, server):
    def run(*arguments):
        server.bodies.clear()
        script = [sys.executable, "-P", ROOT / "analyses/same_results_side.py"]
        environment = os.environ | {"PYTHONPATH": str(source)}
        subprocess.run([*script, *arguments], env=environment, check=True)
        bodies = sorted(json.dumps(body, sort_keys=True) for body in server.bodies)
        (out / f"requests of {arguments[0]}.txt").write_text("\n".join(bodies))

    out.mkdir()
    run("audits", inputs / "worlds.pickle", out)
    fresh = shutil.copytree(inputs / "study", inputs / "fresh")
    run("fresh", fresh, out)
    if not (inputs / "released").exists():
        shutil.copytree(fresh, inputs / "released")
    shutil.rmtree(fresh)
    run("continued", shutil.copytree(inputs / "released", fresh), out)
    shutil.rmtree(fresh)


def differences(first, second):
    names = {path.relative_to(side) for side in (first, second) for path in side.rglob("*.*")}
    for name in sorted(names):
        contents = [
            (side / name).exists() and (side / name).read_bytes() for side in (first, second)
        ]
        if contents[0] != contents[1]:
            lines = [(one or b"").decode(errors="replace").splitlines() for one in contents]
            changed = [line[:200] for line in difflib.unified_diff(*lines, n=0)]
            yield "\n  ".join([str(name), *changed[2:8]])
    print(f"Compared {len(names):,} files.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", default="0.3.0", choices=COMMITS)
    parser.add_argument("--data", type=Path, help="a folder that holds d2t and mtrag")
    parser.add_argument("--keep", type=Path, help="keep the release's side here, for another run")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Server() as server:
        kept, server.answer = args.keep or Path(scratch), answer
        is_new = not (kept / "recorded").exists()
        (kept / "inputs").mkdir(parents=True, exist_ok=True)
        write_study(kept / "inputs", server)
        if is_new:
            if not unpack_release(args.release, kept / "source"):
                sys.exit(f"This needs a clone whose history reaches release {args.release}.")
            data = args.data and args.data.resolve()
            (kept / "inputs/worlds.pickle").write_bytes(pickle.dumps(worlds(data)))
            record(kept / "source", kept / "inputs", kept / "recorded", server)
        shutil.copy(kept / "inputs/study/study.toml", kept / "inputs/released")
        record(ROOT, kept / "inputs", Path(scratch) / "now", server)
        found = list(differences(kept / "recorded", Path(scratch) / "now"))
    print("\n".join(found) or "All are the same.")
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
