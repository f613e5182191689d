"""An estimate, on paper, of the GPU hours and judge cost of the replay study (arXiv 2608.01631).

Nothing here was timed on a GPU. The operations in a step and in a prefill are counted with fake
tensors at the models' shapes, and batch sizes follow the engine's own rule. The rest is assumed:

- The design follows summaries of arXiv 2608.01631: Qwen3-8B, DeepSeek-R1-Distill-Llama-8B (costed
  as Qwen3-8B) and Qwen3-30B-A3B, three seeds, and 13 conditions (Full-KV, ten methods at 256
  tokens, `kivi@2bit` and `no_think`). All lengths but RULER's context are our guesses.
- Each model runs in bf16 on one 80 GB H100. The host launches an operation in 12 microseconds,
  and the card reads 2.5 TB and computes 400 TFLOP a second. A step takes the longer of its
  launches and its reading of the weights and the cache. A prefill takes the sum of its launches
  and its arithmetic.
- The batch stays full, and its rows are on average halfway. Each model's run ends with one
  trace of 32,000 tokens alone. Loading models and calibrating heads are free.
- The judge reads 900 tokens of rubric, the whole prompt and the answer, and writes 150 tokens.
  Prices are those of genai-prices 0.4.0. `--batch` halves them. Caching and identical answers
  would lower the bill, and a judge's hidden reasoning would raise it.
- Left out: each perturbation position, and each further budget, costs at most about another
  replay column and, if judged, another judge's bill. The end-to-end check writes a trace for each
  method. Human labelling is not priced.
"""

import pandas as pd
from genai_prices import Usage, calc_price

from analyses.common import print_markdown
from judgekit.generation.engine import memory
from judgekit.generation.engine.batch import ContinuousBatch, growth, working_tokens
from judgekit.generation.jobs import Prompt
from tests.generation.common import lay_out
from tests.generation.fake import CARD_BYTES, METHODS, MODELS, PAPERS, fake_engine

# Questions, tokens in the prompt, mean tokens in the trace, and the trace's limit.
TASKS = {
    "AIME": (90, 150, 14_000, 32_000),
    "GPQA-Diamond": (198, 300, 7_000, 12_000),
    "MedCalc-Bench": (1_100, 900, 2_000, 4_096),
    "RULER QA": (500, 32_000, 1_000, 4_096),
}
# How many of the paper's models have this shape, and the bytes of weights that one token uses.
SHAPES = {"Qwen3-8B": (2, 16.4e9), "Qwen3-30B-A3B": (1, 6.6e9)}
SEEDS, CONDITIONS = 3, len(METHODS)
ANSWER_TOKENS = 500
LAUNCH_SECONDS, BYTES_A_SECOND, FLOP_A_SECOND = 12e-6, 2.5e12, 400e12
RKV_BYTES = 40  # That R-KV moves for each pair of a head's keys.
RUBRIC_TOKENS, REPLY_TOKENS = 900, 150
JUDGES = ("gpt-6-luna", "gpt-5.4-mini", "claude-haiku-4-5", "claude-sonnet-5-5")


class Card:
    """One model on one card."""

    def __init__(self, name):
        _, self.sizes, self.layers, self.weights = MODELS[name]
        self.name, (self.copies, self.active) = name, SHAPES[name]
        two, four = self._counted(2), self._counted(4)
        self.operations = two + (four - two) * (self.layers - 2) // 2

    def _counted(self, layers):
        found = {}
        with fake_engine(self.name, layers) as (engine, counts):
            prompt = Prompt("?" * 150, 0)
            prefills = {"traces": lay_out(engine, "traces", prompt, PAPERS)}
            prefills["replay"] = lay_out(engine, "replay", prompt, PAPERS, METHODS, "a" * 600)
            for stage, prefill in prefills.items():
                batch = ContinuousBatch(engine.network, PAPERS)
                counts.reset()
                batch.add(prefill)
                found[f"{stage}, prefill"] = counts.operations
                counts.reset()
                batch.step()
                found[f"{stage}, step"] = counts.operations
            network, row = engine.network, prefill.rows[0]
            self.token_bytes = network.token_bytes / layers * self.layers
            self.working = working_tokens(network, [row]) / row.end * layers / self.layers
        return pd.Series(found)

    def step(self, stage, rows, tokens):
        """Each of a mixture's rows reaches its own experts."""
        used = self.weights * (1 - (1 - self.active / self.weights) ** rows)
        reading = (used + tokens * self.token_bytes) / BYTES_A_SECOND
        return max(reading, self.operations[f"{stage}, step"] * LAUNCH_SECONDS)

    def job(self, stage, prefilled, held, rows, written, limit):
        """The seconds of one job that holds so many tokens at first, and the jobs in a batch."""
        own_page, shared_page = memory.GPU_PAGES
        held += rows * written / 2
        needed = held + rows * (own_page / 2 + growth(limit, 0)) + shared_page / 2 * (rows > 1)
        room = memory.GPU_SHARE * (CARD_BYTES - self.weights) / self.token_bytes
        jobs = max(1, min((room - prefilled * self.working) // needed, memory.GPU_ROWS // rows))
        attention = 2 * prefilled**2 * self.layers * self.sizes["num_attention_heads"] * 128
        arithmetic = (self.active * prefilled + attention) / FLOP_A_SECOND
        launches = self.operations[f"{stage}, prefill"] * LAUNCH_SECONDS
        decoding = written * self.step(stage, jobs * rows, jobs * held) / jobs
        return launches + arithmetic + decoding, jobs

    def task(self, questions, prompt, trace, limit):
        writing, traces = self.job("traces", prompt, prompt, 1, trace, limit)
        held = prompt + 2 * trace + (CONDITIONS - 3) * 256  # Full-KV and KIVI keep every token.
        limit = PAPERS.max_answer_tokens
        replay, replays = self.job("replay", prompt + trace, held, CONDITIONS, ANSWER_TOKENS, limit)
        pairs = trace**2 * self.sizes["num_key_value_heads"] * self.layers
        replay += pairs * RKV_BYTES / BYTES_A_SECOND
        hours = questions * SEEDS * self.copies / 3600
        return traces, replays, hours * writing, hours * replay


def dollars(judge, tasks):
    total = 0
    for questions, prompt, *_ in tasks:
        usage = Usage(
            input_tokens=RUBRIC_TOKENS + prompt + ANSWER_TOKENS, output_tokens=REPLY_TOKENS
        )
        total += outputs(questions) * float(calc_price(usage, judge).total_price)
    return f"${total:,.0f}"


def outputs(questions):
    return questions * SEEDS * sum(copies for copies, _ in SHAPES.values()) * CONDITIONS


def main():
    cards = [Card(name) for name in SHAPES]
    operations = pd.DataFrame({card.name: card.operations for card in cards})
    print_markdown(operations.reset_index(names="operations"))
    rows = [(card.name, name, *card.task(*task)) for card in cards for name, task in TASKS.items()]
    ending = sum(card.copies * 32_000 * card.step("traces", 1, 16_000) for card in cards) / 3600
    columns = [
        "shape",
        "task",
        "traces at once",
        "replays at once",
        "traces, hours",
        "replay, hours",
    ]
    hours = pd.DataFrame(rows, columns=columns)
    print_markdown(hours.round(1))
    traces, replay = hours["traces, hours"].sum() + ending, hours["replay, hours"].sum()
    count = sum(outputs(task[0]) for task in TASKS.values())
    print(f"{count:,} outputs: {traces:.1f} hours of traces and {replay:.1f} of replay.\n")
    short = [task for name, task in TASKS.items() if name != "RULER QA"]
    costs = [(judge, dollars(judge, TASKS.values()), dollars(judge, short)) for judge in JUDGES]
    print_markdown(pd.DataFrame(costs, columns=["judge", "all tasks", "without RULER"]))


if __name__ == "__main__":
    main()
