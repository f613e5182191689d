"""Small studies on a random model that speaks only numbers, so that its answers can be graded."""

import json
import sqlite3
from contextlib import closing

import pandas as pd

import judgekit

QUESTIONS = [
    {"id": f"q{n}", "question": f"{n} {n + 1} {9 - n}", "answer": str(n)} for n in range(6)
]
_CHAT = (
    "{% for m in messages %}<s> {{ m.role }} {{ m.content }} </s> {% endfor %}"
    "{% if add_generation_prompt %}<s> assistant {% endif %}"
)


def save_tiny_model(folder, seed, word="so", **changes):
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    words = ["</s>", "<s>", "?", "user", "assistant", word, *map(str, range(20))]
    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(words)}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token="</s>", bos_token="<s>", chat_template=_CHAT
    ).save_pretrained(folder)
    torch.manual_seed(seed)
    config = LlamaConfig(
        vocab_size=len(words),
        hidden_size=32,
        intermediate_size=32,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        initializer_range=0.3,
        eos_token_id=0,
        bos_token_id=1,
        **changes,
    )
    LlamaForCausalLM(config).save_pretrained(folder)
    return str(folder)


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)} = {toml(v)}" for k, v in value.items()) + "}"
    return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)


def study_in(folder, model, questions=QUESTIONS, task=(), scale=(), **generation):
    """Write a study, or change the settings of the one that is there."""
    folder.mkdir(exist_ok=True)
    (folder / "questions.jsonl").write_text("".join(json.dumps(row) + "\n" for row in questions))
    defaults = {"methods": ["full_kv", "knorm@4"], "max_trace_tokens": 16, "max_answer_tokens": 12}
    tables = {
        "baseline": "full_kv",
        "generation": {"model": model} | defaults | generation,
        "tasks": [{"name": "sums", "path": "questions.jsonl", **dict(task)}],
        "scale": dict(scale) or {"workers": 1},
    }
    (folder / "study.toml").write_text("".join(f"{k} = {toml(v)}\n" for k, v in tables.items()))
    return judgekit.Study(folder)


def query(study, sql):
    with closing(sqlite3.connect(study.folder / "study.sqlite")) as db:
        return pd.read_sql(sql, db)


def outputs_of(study):
    sql = (
        "SELECT o.*, t.text AS trace_text FROM whole_outputs o LEFT JOIN traces t ON t.key = trace"
    )
    return query(study, sql + " ORDER BY id").drop(columns="key")


def assert_same_work(first, second):
    pd.testing.assert_frame_equal(outputs_of(first), outputs_of(second))
    sql = "SELECT * FROM perturbed ORDER BY id"
    pd.testing.assert_frame_equal(query(first, sql), query(second, sql))


def judge_all(study):
    ids = outputs_of(study).id
    study.import_verdicts(pd.DataFrame({"id": ids, "judge": "j", "label": ids.index % 2}))
