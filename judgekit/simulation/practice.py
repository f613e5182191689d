"""Simulated files in which one table holds the outputs, the verdicts and the labels.

`judgekit demo` writes one for each scale, and the manual's guides use them.
"""

from collections.abc import Callable, Sequence
from itertools import combinations, product

import numpy as np
import pandas as pd

# For each method, the share of its outputs that have a wrong step, and the share that are terse.
_METHODS = {"base": (0.10, 0.15), "distilled": (0.12, 0.75), "pruned": (0.35, 0.45)}


def practice_tables() -> dict[str, pd.DataFrame]:
    """Binary verdicts, grades and pairs, each with labels on a random part of its rows."""
    rng = np.random.default_rng(0)
    results = summed(400, rng)
    order = rng.permutation(len(results))
    results.loc[order[300:], "ann"] = None
    results.loc[order[100:], "ben"] = None

    grades = graded(300, rng, qualities=(2.6, 3.0, 3.6))
    grades.loc[rng.permutation(len(grades))[200:], "human"] = None

    pairs = paired(900, rng, strengths=(-0.8, 0.0, 1.0), frequency=lambda a, b: 1)
    pairs["llm_swapped"] = _with_b_first(pairs, rng)
    pairs.loc[rng.permutation(len(pairs))[200:], "human"] = None

    names = {"judge": "llm", "human": "ann"}
    return {
        "results": results,
        "grades": grades.rename(columns=names),
        "pairs": pairs.rename(columns=names),
    }


def summed(questions: int, rng: np.random.Generator) -> pd.DataFrame:
    """Worked sums, which are invalid if a step is wrong. The judge dislikes terse outputs."""
    terms = rng.integers(11, 60, (questions, 4))
    rows = []
    for question, method in product(range(questions), _METHODS):
        is_invalid, is_terse = rng.random(2) < _METHODS[method]
        judge_error = 0.3 if is_terse and not is_invalid else 0.04
        errs = rng.random(3) < (judge_error, 0.01, 0.01)
        llm, ann, ben = np.where(errs == is_invalid, "valid", "invalid")
        wrong_step = int(rng.integers(1, 4)) if is_invalid else None
        rows.append(
            {
                "id": f"{method}-{question}",
                "method": method,
                "question": f"What is {' + '.join(map(str, terms[question]))}?",
                "output": _worked_sum(list(terms[question]), wrong_step, is_terse),
                "llm": llm,
                "ann": ann,
                "ben": ben,
            }
        )
    return pd.DataFrame(rows)


def _worked_sum(terms: list[int], wrong_step: int | None, is_terse: bool) -> str:
    """
    >>> _worked_sum([11, 12, 13], wrong_step=2, is_terse=True)
    '11 + 12 = 23. 23 + 13 = 46.'
    """
    total, steps = terms[0], []
    for step, term in enumerate(terms[1:], start=1):
        result = total + term + (10 if step == wrong_step else 0)
        opening = "" if is_terse else f"Now we add {term} to the total: "
        steps.append(f"{opening}{total} + {term} = {result}.")
        total = result
    return " ".join(steps)


def graded(questions: int, rng: np.random.Generator, qualities: Sequence[float]) -> pd.DataFrame:
    """Grades from 1 to 5. The judge is kinder than people, and kinder still to long outputs."""
    table = pd.MultiIndex.from_product([range(questions), range(len(qualities))]).to_frame(
        index=False, name=["question_id", "method"]
    )
    quality = np.take(qualities, table.method) + rng.normal(0, 0.5, questions)[table.question_id]
    quality += rng.normal(0, 0.7, len(table))
    length = rng.lognormal(5, 0.5, len(table))
    seen = quality + 0.3 + 0.4 * (np.log(length) - 5) + rng.normal(0, 0.6, len(table))
    return table.assign(
        method="m" + table.method.astype(str),
        length=length.round(),
        judge=seen.clip(1, 5).round(1),
        human=(quality + rng.normal(0, 0.4, len(table))).clip(1, 5).round(),
    )


def paired(
    questions: int,
    rng: np.random.Generator,
    strengths: Sequence[float],
    frequency: Callable[[int, int], float],
) -> pd.DataFrame:
    """One pair for each question. `frequency(a, b)` is how often two systems meet."""
    matchups = np.array(list(combinations(range(len(strengths)), 2)))
    weights = np.array([frequency(*matchup) for matchup in matchups], dtype=float)
    a, b = rng.permuted(rng.choice(matchups, questions, p=weights / weights.sum()), axis=1).T
    lengths = rng.lognormal(5, 0.5, (2, questions))
    lead = np.take(strengths, a) - np.take(strengths, b) + rng.logistic(size=questions)
    seen = lead + np.log(lengths[0] / lengths[1]) + rng.normal(0, 1, questions)

    def choice(margin: np.ndarray) -> np.ndarray:
        return np.select([margin > 0.3, margin < -0.3], ["a", "b"], "tie")

    return pd.DataFrame(
        {
            "question_id": np.arange(questions),
            "judge": choice(seen),
            "human": choice(lead),
            "method_a": [f"m{x}" for x in a],
            "method_b": [f"m{x}" for x in b],
            "length_a": lengths[0].round(),
            "length_b": lengths[1].round(),
        }
    )


def _with_b_first(pairs: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
    """The judge's verdicts when b is shown first, which sometimes sways it toward b."""
    return pairs["judge"].mask(rng.random(len(pairs)) < 0.2, "b")
