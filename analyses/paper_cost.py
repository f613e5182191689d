"""An estimate, on paper, of the GPU hours and judge cost of the replay study (arXiv 2608.01631).

Nothing here was timed on a GPU. Every constant is an assumption:

- The design follows summaries of arXiv 2608.01631: Qwen3-8B, DeepSeek-R1-Distill-Llama-8B and
  Qwen3-30B-A3B, three seeds, and 13 conditions (Full-KV, ten methods at 256 tokens, `kivi@2bit`
  and `no_think`). The numbers of questions and all lengths but RULER's context are our guesses.
- Hardware. Each model runs in bf16 on one H100-class GPU. The 30B model's weights take 61 GB,
  so on 80 GB cards long texts may need two, which would add up to half to the total.
- Speed. A decoding step takes 30 ms whatever the batch, and prefill runs at 10,000 tokens a
  second. The 30B model takes twice as long at both. Loading models and calibrating heads are free.
- Traces are written eight at a time (RULER: two). A batch lasts as long as its longest row,
  which is twice the mean.
- Replay prefills each trace once, and the prompt once more for `no_think`. The 13 answers
  average 500 tokens and are one batch, whose steps take twice as long because its caches differ in
  shape. Choosing what to evict is free.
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

# Questions, tokens in the prompt, mean tokens in the trace, and traces that are written together.
TASKS = {
    "AIME": (60, 150, 14_000, 8),
    "GPQA-Diamond": (198, 300, 7_000, 8),
    "MedCalc-Bench": (1_000, 900, 2_000, 8),
    "RULER QA": (500, 32_000, 1_000, 2),
}
SLOWNESS = {"Qwen3-8B": 1, "DeepSeek-R1-Distill-Llama-8B": 1, "Qwen3-30B-A3B": 2}
SEEDS, CONDITIONS = 3, 13
ANSWER_TOKENS = 500
STEP_SECONDS = 0.03
PREFILL_TOKENS_PER_SECOND = 10_000
LONGEST_TO_MEAN = 2  # A batch lasts as long as its longest row.
REPLAY_STEP_FACTOR = 2  # Caches of different shapes attend in separate calls.
RUBRIC_TOKENS, REPLY_TOKENS = 900, 150
JUDGES = ("gpt-6-luna", "gpt-5.4-mini", "claude-haiku-4-5", "claude-sonnet-5-5")


def gpu_hours(questions, prompt, trace, together):
    """For writing the traces and for replaying them, over all models and seeds."""
    step = LONGEST_TO_MEAN * STEP_SECONDS
    writing = prompt / PREFILL_TOKENS_PER_SECOND + trace * step / together
    prefills = (2 * prompt + trace) / PREFILL_TOKENS_PER_SECOND  # `no_think` has its own.
    replay = prefills + ANSWER_TOKENS * step * REPLAY_STEP_FACTOR
    runs = questions * SEEDS * sum(SLOWNESS.values())
    return runs * writing / 3600, runs * replay / 3600


def dollars(judge, tasks):
    total = 0
    for questions, prompt, *_ in tasks:
        usage = Usage(
            input_tokens=RUBRIC_TOKENS + prompt + ANSWER_TOKENS, output_tokens=REPLY_TOKENS
        )
        total += outputs(questions) * float(calc_price(usage, judge).total_price)
    return f"${total:,.0f}"


def outputs(questions):
    return questions * SEEDS * len(SLOWNESS) * CONDITIONS


def main():
    hours = pd.DataFrame(
        [(outputs(task[0]), *gpu_hours(*task)) for task in TASKS.values()],
        index=list(TASKS),
        columns=["outputs", "traces (GPU hours)", "replay (GPU hours)"],
    )
    hours.loc["all"] = hours.sum()
    print_markdown(hours.map("{:,.0f}".format).reset_index(names="task"))
    short = [task for name, task in TASKS.items() if name != "RULER QA"]
    costs = [(judge, dollars(judge, TASKS.values()), dollars(judge, short)) for judge in JUDGES]
    print_markdown(pd.DataFrame(costs, columns=["judge", "all tasks", "without RULER"]))


if __name__ == "__main__":
    main()
