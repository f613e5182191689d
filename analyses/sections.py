"""Two small real studies that between them fill every section of the report.

    python -m analyses.sections gsm8k FILE OUT
    python -m analyses.sections hotpotqa FILE OUT

FILE is that task's file, in its makers' format. The model is SmolLM2-135M, so the figures show that
the parts work together and say nothing about the methods. For corrected rates, fill in the sheet
that this leaves in OUT, and run it again.
"""

import argparse
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

import judgekit

MODEL = JUDGE = "HuggingFaceTB/SmolLM2-135M-Instruct"
ONE_BIT, UNFAIR = "one_bit_retriever", "fewer_tokens"

GSM8K = """\
baseline = "full_kv"
[generation]
model = "{model}"
methods = ["full_kv", "no_think", "snapkv@16", "snapkv@48", "streaming_llm@16", "snapkv@48+e2e"]
temperature = 0
max_trace_tokens = {tokens}
max_answer_tokens = {tokens}
perturb = {positions}
[[tasks]]
name = "gsm8k"
format = "gsm8k"
path = "questions.jsonl"
[[judges]]
name = "smol"
provider = "transformers"
model = "{judge}"
[run]
labels = 24
queue = "sheet"
"""

HOTPOTQA = """\
baseline = "full_kv"
[generation]
model = "{model}"
protocol = "rag"
methods = {methods}
max_answer_tokens = {tokens}
[[tasks]]
name = "hotpotqa"
path = "questions.jsonl"
[[judges]]
name = "nli"
provider = "nli"
model = "cross-encoder/nli-deberta-v3-small"
[run]
labels = 24
queue = "sheet"
[audit]
cutoffs = [1, 2, 5]
controls = ["fewer_tokens"]
"""


def study_in(folder, config, questions):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "study.toml").write_text(config, encoding="utf-8")
    pd.DataFrame(questions).to_json(folder / "questions.jsonl", orient="records", lines=True)
    return judgekit.Study(folder)


def gsm8k(file, folder, n, tokens=128, positions=("start", "middle", "end")):
    """This model seldom solves a problem, so the data set's own solutions stand in as traces."""
    rows = pd.read_json(file, lines=True)
    rows = rows.loc[rows.answer.str.len().sort_values(kind="stable").index[:n]]
    config = GSM8K.format(model=MODEL, judge=JUDGE, tokens=tokens, positions=json.dumps(positions))
    study = study_in(folder, config, rows)
    traces = [re.sub(r"<<.*?>>", "", text).replace("####", "The answer is") for text in rows.answer]
    study.import_traces(pd.DataFrame({"question": rows.question, "trace": traces}))
    return study


def ranking(row, one_bit):
    """The question's ten paragraphs by TF-IDF, whose weights may be quantized to one bit."""
    texts = [f"{title} {''.join(sentences)}" for title, sentences in row["context"]]
    vectors = TfidfVectorizer().fit_transform([row["question"], *texts]).toarray()
    vectors = np.sign(vectors) if one_bit else vectors
    return [row["context"][at] for at in np.argsort(-vectors[1:] @ vectors[0], kind="stable")]


def hotpotqa(file, folder, n, tokens=40):
    """Quantized caches, beside two imported conditions.

    One differs only in its retriever. The other has half the tokens, which the audit calls unfair.
    """
    rows = json.loads(Path(file).read_bytes())[:n]

    def study_for(place, methods, one_bit=False, tokens=tokens):
        questions = [
            {"id": row["_id"], "question": row["question"], "answer": row["answer"]}
            | {"passages": ["".join(text) for _, text in ranking(row, one_bit)[:2]]}
            for row in rows
        ]
        config = HOTPOTQA.format(model=MODEL, methods=json.dumps(methods), tokens=tokens)
        return study_in(place, config, questions)

    methods = ["full_kv", "kv_quant@8bit", "kv_quant@4bit", "kv_quant@2bit"]
    study = study_for(folder, methods)
    for name, change in {ONE_BIT: {"one_bit": True}, UNFAIR: {"tokens": tokens // 2}}.items():
        other = study_for(folder / name, methods[:1], **change)
        other.generate()
        made = pd.read_parquet(other.export(other.folder / "export").with_name("outputs.parquet"))
        study.import_outputs(made.assign(id=name + "/" + made.id), method=name)
    ranked = [
        {"method": method, "question_id": row["_id"], "passage_id": title, "rank": rank}
        for method in ("full_kv", ONE_BIT)
        for row in rows
        for rank, (title, _) in enumerate(ranking(row, method == ONE_BIT), 1)
    ]
    relevant = [
        {"question_id": row["_id"], "passage_id": title, "relevance": 1}
        for row in rows
        for title in dict(row["supporting_facts"])
    ]
    study.import_retrieval(pd.DataFrame(ranked))
    study.import_relevance(pd.DataFrame(relevant))
    return study


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("task", choices=["gsm8k", "hotpotqa"])
    parser.add_argument("file", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--questions", type=int, default=12)
    args = parser.parse_args()
    make = gsm8k if args.task == "gsm8k" else hotpotqa
    ran = make(args.file, args.out, args.questions).run()
    print(ran.summary, ran.message, ran.link, ran.report, sep="\n")


if __name__ == "__main__":
    main()
