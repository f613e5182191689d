"""Small graded and pairwise studies, whose right ratings can be read off their texts."""

import json
import re

import numpy as np
import pandas as pd

import judgekit

METHODS = ("base", "fair", "poor")


def outputs_of(questions):
    """Each output states its own worth, from 1 to 5."""
    rng = np.random.default_rng(0)
    rows = [
        {
            "id": f"{method}/{question}",
            "method": method,
            "question_id": f"q{question}",
            "question": f"Question {question}?",
            "output": f"Text {question * 3 + at} is worth {rng.integers(1, 6 - at)}."
            + " More." * rng.integers(5),
        }
        for at, method in enumerate(METHODS)
        for question in range(questions)
    ]
    return pd.DataFrame(rows)


def worth(text):
    return int(re.search(r"worth (\d)", text)[1])


def better(first, second):
    return "a" if worth(first) > worth(second) else "b" if worth(first) < worth(second) else "tie"


def truth(outputs, rubric):
    """By id, each output's grade, or how it fares against the baseline's."""
    if rubric == "quality":
        return dict(zip(outputs.id, map(worth, outputs.output), strict=True))
    base = outputs[outputs.method == "base"].set_index("question_id").output
    others = outputs[outputs.method != "base"].itertuples()
    return {row.id: better(row.output, base[row.question_id]) for row in others}


def configure(study, rubric, *judges, baseline="base", more=""):
    lines = [f'baseline = "{baseline}"' if baseline else "", f'rubric.name = "{rubric}"', more]
    for judge in judges:
        lines += ["[[judges]]", *(f"{key} = {json.dumps(value)}" for key, value in judge.items())]
    (study.folder / "study.toml").write_text("\n".join(lines))


def study_of(folder, rubric, outputs, *judges, **settings):
    study = judgekit.Study.init(folder / "study")
    configure(study, rubric, *judges, **settings)
    study.import_outputs(outputs)
    return study


def exported(study, table):
    return pd.read_parquet(study.export(study.folder / "export").with_name(f"{table}.parquet"))


def rated(ratings, **columns):
    return pd.DataFrame({"id": list(ratings), "label": list(ratings.values()), **columns})
