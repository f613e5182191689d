"""Do judgekit and kvpress keep the same tokens, and give the same logits?

    python -m analyses.kvpress_agreement

Runs SmolLM2-135M and a tiny random model of each architecture, in fp32. A method passes if every
head of every layer keeps the same tokens, or the next token's logits agree within 1e-4.
Where we differ on purpose, kvpress is also run with that one thing repaired, and must then pass.
"""

import argparse
import sys
from tempfile import TemporaryDirectory

import pandas as pd
import torch

from analyses.common import print_markdown
from analyses.generation_speed import MODEL, made_up_trace
from analyses.kvpress_env import run_kvpress
from judgekit.generation.engine.cache import Cache
from judgekit.generation.engine.chat import PromptLayout
from judgekit.generation.engine.model import Engine
from judgekit.generation.engine.passes import next_logits, run_prefill
from judgekit.generation.jobs import Decoding, Job, Prompt
from judgekit.generation.methods.specs import parse_method
from tests.downloads import KVPRESS
from tests.generation.tiny import TEMPLATES, save_tiny

QUESTION, TRACE, AFTER = 64, 1024, 3
TOLERANCE = 1e-4
USE_QUERIES = ("snapkv", "adakv", "pyramidkv", "chunkkv", "tova")

# Ours, then the options that mean the same to kvpress, whose counts take in the question.
CASES = [
    ("full_kv", {}, {}, {}),
    ("streaming_llm@256", {}, {"n_sink": QUESTION + 4}, {}),
    ("snapkv@256", {}, {}, {}),
    # A short window, so that the safeguard of 0.8 x 256 tokens has an effect.
    (
        "adakv@256",
        {"window": 8, "safeguard": 0.8},
        {"window_size": 8},
        {"alpha_safeguard": (QUESTION + 204.5) / (QUESTION + 256)},
    ),
    ("adakv@256", {}, {}, {}),
    ("pyramidkv@256", {}, {"beta": (QUESTION + 256) / (QUESTION + 64 + 192 / 20)}, {}),
    # Chunks that divide the question, the window and the budget, so that none is cut.
    ("chunkkv@256", {"chunk": 16}, {}, {"chunk_length": 16}),
    ("knorm@256", {}, {}, {}),
    ("tova@256", {}, {}, {}),
    # A budget that the partitions share evenly, because kvpress breaks their ties at will.
    ("lagkv@352", {}, {"n_sink": QUESTION + 4}, {}),
    # kvpress's own presses as our methods.
    ("KeyDiffPress@256", {}, {}, {}),
    ("CURPress@256", {}, {}, {}),
    ("ExpectedAttentionPress@256", {}, {}, {}),
    ("NonCausalAttnPress@256", {}, {}, {}),
]


def our_side(engine, layout, specs):
    """Each method's next logits, and the tokens that each head of each layer keeps."""
    job = Job("replay", Prompt("", 0), Decoding(0, 1, 0, 1, 1), specs)
    prefill, cache = engine.protocols(job).answers(layout), Cache(engine.network.heads)
    kept = {row: [] for row in prefill.rows}

    def watch(row, layer, held):
        if row.method.changes(layer.length):
            spans = [head.nonzero()[:, 0] for head in row.method.keep(layer)]
            kept[row].append([[*range(QUESTION), *(span + QUESTION).tolist()] for span in spans])

    run_prefill(engine.network, cache, prefill, watch)
    return next_logits(engine.network, cache)[0], list(kept.values())


@torch.inference_mode()
def compare(title, model):
    engine = Engine.load(model, device="cpu")
    tokens = engine.chat.text.encode(made_up_trace(engine, QUESTION + TRACE + AFTER))
    layout = PromptLayout(tokens[:QUESTION], tokens[QUESTION:-AFTER], tokens[-AFTER:])
    # The last two presses need queries, which kvpress gets wrong for Qwen3-MoE.
    chosen = CASES[:-2] if title == "qwen3_moe" else CASES
    specs = [parse_method(name, options) for name, options, _, _ in chosen]
    cases = [
        {"family": spec.family, "kept": QUESTION + (spec.budget or 0)}
        | {"options": options, "wrapper_options": wrapper_options}
        for spec, (_, _, options, wrapper_options) in zip(specs, chosen, strict=True)
    ]
    job = {"model": model, "device": "cpu", "dtype": "float32", "threads": torch.get_num_threads()}
    repairs = {
        number: repair for number, spec in enumerate(specs) if (repair := repair_for(title, spec))
    }
    cases += [cases[number] | {"repair": repair} for number, repair in repairs.items()]
    theirs = run_kvpress(job | layout._asdict() | {"cases": cases})
    repaired = dict(zip(repairs, theirs[len(specs) :], strict=True))
    logits, kept = our_side(engine, layout, specs)
    for number, spec in enumerate(specs):
        row = {"Model": title, "Method": f"{spec.name} {CASES[number][1] or ''}".strip()}
        is_same, cells = difference(kept[number], logits[number], theirs[number])
        if not is_same and number in repairs:
            yield row | cells | {"Result": f"differs without {repairs[number]}"}
            is_same, cells = difference(kept[number], logits[number], repaired[number])
            row["Method"] += f", kvpress given {repairs[number]}"
        yield row | cells | {"Result": "same" if is_same else "DIFFERENT"}


def repair_for(title, spec):
    if spec.family == "knorm":  # In the first layer, every repeat of a token has the same norm.
        return "stable ties"
    if spec.family == "CURPress":  # So have its scores, where a run of tokens is repeated.
        return "ties to the later token"
    return "the query norm" if title == "qwen3_moe" and spec.family in USE_QUERIES else None


def difference(kept, logits, theirs):
    layers = zip(kept, theirs["kept"], strict=True)
    heads = [(set(a), set(b)) for pair in layers for a, b in zip(*pair, strict=True)]
    differing = sum(len(a ^ b) for a, b in heads)
    gap = (logits - torch.tensor(theirs["logits"])).abs().max().item()
    return gap <= TOLERANCE or bool(heads and not differing), {
        "Kept by one only": f"{differing} of {sum(len(a) for a, _ in heads):,}",
        "Largest logit gap": f"{gap:.1e}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", default=[*TEMPLATES, MODEL])
    sys.path.append(str(KVPRESS))  # `python -m tests.downloads` puts it there.
    rows = []
    for title in parser.parse_args().models:
        with TemporaryDirectory() as folder:
            rows += compare(title, save_tiny(folder, title) if title in TEMPLATES else title)
    print_markdown(pd.DataFrame(rows))
    sys.exit(any(row["Result"] == "DIFFERENT" for row in rows))


if __name__ == "__main__":
    main()
