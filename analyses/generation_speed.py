"""Time judgekit's replay beside kvpress run once for each method, and compare peak memory.

    python -m analyses.generation_speed                 # On one CPU thread, in fp32.
    python -m analyses.generation_speed --device cuda   # In bf16. Skips without a GPU.

Both get the same tokens, keep as many, and write exactly as many. Loading is not timed.
"""

import argparse
import random
import time

import pandas as pd
import torch

from analyses.common import in_new_process, print_markdown
from analyses.kvpress_env import run_kvpress
from judgekit.generation.jobs import Decoding, Prompt
from judgekit.generation.methods.specs import parse_method
from tests.generation.common import DirectEngine

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = Prompt("A shop notes every delivery and sale. How many boxes does it have at the end?", 0)
IN_BOTH = ("streaming_llm", "snapkv", "adakv", "pyramidkv", "chunkkv", "knorm", "tova", "lagkv")


def made_up_trace(engine, tokens):
    rng, stock, steps = random.Random(0), 500, []
    for day in range(1, tokens // 10 + 2):
        change = rng.randint(-60, 60)
        event = f"{abs(change)} boxes {'arrive' if change > 0 else 'are sold'}"
        steps.append(f"On day {day}, {event}, so {stock} becomes {stock + change}.")
        stock += change
    text = engine.chat.text
    return text.decode(text.encode(" ".join(steps))[:tokens])


def ours(job, names, trace_tokens):
    torch.set_num_threads(job["threads"])
    engine = DirectEngine.load(job["model"], device=job["device"], dtype=job["dtype"])
    engine.chat.answer_stops = set()
    # Only time and memory are read, so the trace may run past the positions that were trained.
    engine.positions = max(engine.positions, 2 * trace_tokens)
    trace, methods = made_up_trace(engine, trace_tokens), [parse_method(name) for name in names]
    warming = [parse_method("full_kv"), parse_method("no_think")]
    engine.replay(PROMPT, "", warming, Decoding(0, 1, 0, 1, 2))
    wall, cpu = time.perf_counter(), time.process_time()
    answers = engine.replay(PROMPT, trace, methods, Decoding(0, 1, 0, 1, job["new_tokens"]))
    seconds = {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}
    assert all(answer.tokens == job["new_tokens"] for answer in answers)
    layout = engine.chat.replay(PROMPT, trace)
    return seconds | {"peak": engine.peak_bytes()}, layout._asdict(), engine.hardware


def compare(args, trace_tokens, new_tokens, families=IN_BOTH):
    job = {"model": args.model, "threads": args.threads, "new_tokens": new_tokens}
    job |= {"device": args.device, "dtype": "float32" if args.device == "cpu" else "bfloat16"}
    names = ["full_kv", *(f"{family}@{args.budget}" for family in IN_BOTH)]
    rounds = []
    for _ in range(args.rounds if families else 1):
        mine, layout, hardware = in_new_process(ours, job, names, trace_tokens)
        kept = len(layout["before"]) + args.budget
        cases = [{"family": family, "kept": kept} for family in ("full_kv", *families)]
        rounds.append((mine, run_kvpress(job | layout | {"cases": cases})))
    mine, theirs = (pd.DataFrame(side).median() for side in zip(*rounds, strict=True))
    row = {"Trace": len(layout["span"]), "New tokens": new_tokens}
    for clock in ("cpu", "wall") if families == IN_BOTH else ():
        row[f"kvpress, {clock} s"] = f"{theirs[clock]:.1f}"
        row[f"judgekit, {clock} s"] = f"{mine[clock]:.1f}"
        row[f"Speed-up, {clock}"] = f"{theirs[clock] / mine[clock]:.1f} x"
    row["kvpress, peak GB"] = f"{theirs['peak'] / 1e9:.2f}"
    row["judgekit, peak GB"] = f"{mine['peak'] / 1e9:.2f}"
    return row, hardware


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--trace", type=int, default=1024, help="tokens")
    parser.add_argument("--budget", type=int, default=256)
    parser.add_argument("--new-tokens", type=int, nargs="*", default=[32, 256])
    parser.add_argument("--rounds", type=int, default=3, help="the two take turns; medians count")
    parser.add_argument("--no-long", action="store_true", help="skip the ten times longer trace")
    args = parser.parse_args()
    if args.device == "cuda":
        if not torch.cuda.is_available():
            print("Skipped: there is no GPU.")
            return
        args.device = "cuda:0"
    for new_tokens in args.new_tokens:
        row, hardware = compare(args, args.trace, new_tokens)
        print(f"{args.model} on {hardware}: Full-KV and {len(IN_BOTH)} methods at {args.budget}.\n")
        print_markdown(pd.DataFrame([row]))
    if not args.no_long:
        print("Memory: judgekit with every method at once, kvpress with Full-KV alone.\n")
        print_markdown(pd.DataFrame([compare(args, 10 * args.trace, 32, families=())[0]]))


if __name__ == "__main__":
    main()
