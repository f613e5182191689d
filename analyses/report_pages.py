"""Check the reports of nine studies in Chromium and pdflatex, and leave pictures to look at.

OUT gets a folder for each study, with its report, light.png, dark.png, phone.png, print.pdf, and
all its LaTeX in onecolumn.pdf and twocolumn.pdf. DATA has the folders d2t and mtrag, each with
outputs.jsonl, verdicts.csv and human.csv (see analyses.d2t and analyses.mtrag), and the tables
hanna/hanna.csv and pandalm/pandalm.csv. The one-file and paper-sized studies are simulated.
"""

import argparse
import json
import re
import sys
from functools import partial
from pathlib import Path

import pandas as pd
from playwright.sync_api import sync_playwright

import judgekit
from analyses.common import print_markdown
from analyses.report_size import paper_sized
from judgekit.assets import asset
from judgekit.simulation import Scenario, SimulatedJudge, simulate
from tests.helpers import program
from tests.pages import broken_in_print, download_axe, latex_faults, page_faults

SCREENS = {"light": (1280, "light"), "dark": (1280, "dark"), "phone": (390, "light")}


def bundled(**changed):
    folder = asset("exports/real_study")
    tables = {name: bundled_table(name) for name in ("outputs", "verdicts", "human", "design")}
    settings = json.loads((folder / "manifest.json").read_bytes())["settings"]
    return judgekit.audit(**tables | changed, **settings)


def bundled_table(name):
    return pd.read_parquet(asset("exports/real_study") / f"{name}.parquet")


def with_a_failed_judge():
    verdicts = bundled_table("verdicts")
    verdicts.loc[verdicts.judge == "minilm", ["label", "score"]] = None
    return bundled(verdicts=verdicts)


def of_one_file():
    study = simulate(Scenario(questions=150, labels=200, judges=(SimulatedJudge(name="a"),)))
    table = study.outputs.query("method == 'full_kv'")[["id", "length"]]
    said, labels = (one.groupby("id").label.first() for one in (study.verdicts, study.human))
    table = table.assign(a=table.id.map(said), simulated=table.id.map(labels))
    return judgekit.audit(table, judge_columns=["a"], human_columns=["simulated"])


def public(folder, **options):
    files = (folder / name for name in ("outputs.jsonl", "verdicts.csv", "human.csv"))
    return judgekit.audit(*files, **options)


def of_one_table(path, scale, **equal):
    """A table whose judges' columns start with j_, and whose annotators' start with h_."""
    table = pd.read_csv(path).rename(columns={"system": "method"})
    for column, value in equal.items():
        table = table[table[column] == value].reset_index(drop=True)
    judges, people = ([x for x in table if x.startswith(start)] for start in ("j_", "h_"))
    return judgekit.audit(table, judge_columns=judges, human_columns=people, scale=scale)


def studies(data):
    found = {
        "bundled": bundled,
        "no-labels": partial(bundled, human=None, design=None),
        "failed-judge": with_a_failed_judge,
        "one-file": of_one_file,
        "paper-sized": lambda: judgekit.audit(*paper_sized()[:3], baseline="full_kv"),
    }
    if data:
        found["d2t"] = partial(public, data / "d2t", baseline="gpt4o")
        found["mtrag"] = partial(
            public, data / "mtrag", baseline="reference", criterion="faithfulness"
        )
        found["hanna"] = partial(of_one_table, data / "hanna/hanna.csv", "1-5", aspect="coherence")
        found["pandalm"] = partial(of_one_table, data / "pandalm/pandalm.csv", "pairwise")
    return found


def take_pictures(browser, report):
    """Also return how many pages print takes, and what it breaks."""
    page = browser.new_page()
    page.goto(report.as_uri())
    for name, (width, scheme) in SCREENS.items():
        page.set_viewport_size({"width": width, "height": 900})
        page.emulate_media(color_scheme=scheme)
        page.screenshot(path=report.with_name(f"{name}.png"))
    pdf = page.pdf(path=report.with_name("print.pdf"), format="A4")
    broken = broken_in_print(page)
    page.close()
    return len(re.findall(rb"/Type /Page\b", pdf)), [f"print: {one}" for one in broken]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("out", type=Path)
    parser.add_argument("--data", type=Path, help="without it, the public sets are left out")
    args, rows = parser.parse_args(), []
    download_axe()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        for name, audit in studies(args.data).items():
            report = audit().save(args.out.resolve() / name)
            faults = page_faults(browser, report)
            for columns in ("onecolumn", "twocolumn"):
                faults += latex_faults(report.with_name("latex"), columns, report.parent)
            pages, broken = take_pictures(browser, report)
            size = f"{report.stat().st_size / 1e6:.1f}"
            rows.append((name, size, pages, "; ".join(faults + broken) or "none"))
    print_markdown(pd.DataFrame(rows, columns=["Study", "MB", "Printed pages", "Faults"]))
    return int(any(faults != "none" for *_, faults in rows))


if __name__ == "__main__":
    sys.exit(main())
