"""Small studies whose right verdicts can be read off their texts."""

import json

import pandas as pd

import judgekit
from judgekit.context import Context
from judgekit.judges.storage import apply_present_rules
from judgekit.store import tables

PROVIDERS = ["openai", "anthropic"]


def outputs_of(n):
    return pd.DataFrame(
        {
            "id": [f"secret-id-{at}" for at in range(n)],
            "method": [("full_kv", "snapkv@256")[at % 2] for at in range(n)],
            "question": [f"Question {at // 2}?" for at in range(n)],
            "output": [f"Chain {at}." + " BROKEN" * (at % 3 == 0) for at in range(n)],
        }
    )


def configure(study, *judges, more=""):
    tables = [
        "[[judges]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in judge.items())
        for judge in judges
    ]
    (study.folder / "study.toml").write_text("\n".join(['baseline = "full_kv"', more, *tables]))


def study_of(folder, outputs, *judges, more=""):
    study = judgekit.Study.init(folder / "study")
    configure(study, *judges, more=more)
    study.import_outputs(outputs_of(outputs) if isinstance(outputs, int) else outputs)
    return study


def hosted(server, provider="openai", **more):
    base_url = server.base_url(provider)
    return {"name": "j", "provider": provider, "model": "m", "base_url": base_url} | more


def labels(study, judge="j"):
    """The judge's verdicts by output, from the table that audits and exports read."""
    with Context(study.folder, refresh=apply_present_rules).open() as db:
        verdicts = pd.concat(tables.chunks(db, "verdicts"))
    return verdicts[verdicts.judge == judge].set_index("id").label.dropna().to_dict()


def truth(n):
    return {f"secret-id-{at}": int(at % 3 != 0) for at in range(n)}


def first(judged):
    return judged["judges"][0]
