"""The sections that a report has only when their data is there."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from judgekit.records import END_TO_END
from judgekit.report import matched_grids, measure_grids, ranking_grids
from judgekit.report.grid import Grid
from judgekit.report.tables import Tables, where
from judgekit.report.wording import and_list, capitalised

NO_THINK = "no_think"


class Section(NamedTuple):
    anchor: str
    title: str
    paragraphs: Sequence[str]
    grids: dict[str, Grid]  # By the name of their LaTeX file.
    figures: Sequence[tuple[str, str]] = ()  # Names and captions.
    folded: Sequence[tuple[str, Grid]] = ()


def evidence_sections(tables: Tables) -> list[Section]:
    makers = (_fairness, _quality, _retrieval, _matched, _perturbation, _budgets, _rankings)
    return [part for make in (*makers, _brevity, _end_to_end) for part in make(tables)]


def _fairness(tables: Tables) -> Iterator[Section]:
    if len(tables["mismatches"]):
        text = (
            "A comparison is fair when the two outputs of a question differ in their method alone. "
            "These pairs differ in more, and every figure still includes them."
        )
        grids = {"mismatches": matched_grids.mismatch_grid(tables)}
        yield Section("fairness", "Unfair pairs", [text], grids)


def _quality(tables: Tables) -> Iterator[Section]:
    has_f1, has_size = (len(tables[name]) > 0 for name in ("token_f1", "cache_size"))
    is_rag = tables.about["settings"]["criterion"] == "faithfulness" and tables.about["graded"]
    if not (has_f1 or has_size or is_rag):
        return
    texts = []
    grids = {"answers": measure_grids.answer_grid(tables)}
    if is_rag:
        texts.append(
            "An answer can be right although the passages do not support it. Accuracy cannot show "
            "that. “Right but unsupported” is this task's RWAC."
        )
        grids["unsupported"] = measure_grids.unsupported_grid(tables)
    if has_size:
        texts.append("The size is what the prefilled cache would take to store.")
    title = "Answers and cache size" if has_size else "Answers"
    yield Section("quality", title, [" ".join(texts)], grids)


def _retrieval(tables: Tables) -> Iterator[Section]:
    if len(tables["retrieval_metrics"]):
        text = (
            "These figures are of the ranked passages alone, and say nothing of the answers. "
            "A passage without a relevance label counts as irrelevant."
        )
        grids = {
            "retrieval": measure_grids.retrieval_grid(tables, changes=False),
            "retrieval_changes": measure_grids.retrieval_grid(tables, changes=True),
        }
        yield Section("retrieval", "Retrieval", [text], grids)


def _matched(tables: Tables) -> Iterator[Section]:
    if not (tables.rows("flips").n.any() or tables.rows("answer_flips").n.any()):
        return
    words, baseline = tables.words, tables.about["settings"]["baseline"]
    both = ", where both answers are right" if tables.about["graded"] else ""
    texts = [
        f"Each output is set beside that of {baseline} on the same question and seed{both}. "
        f"Worse means that only the method's {words.judged} is {words.invalid}, and better that "
        "only the baseline's is. The test is McNemar's exact test, or a sign test over questions "
        "where these repeat, and is not adjusted for the number of methods.",
        "A judge's counts are not corrected: one that is stricter on compressed text finds more "
        "“worse” pairs with no real change. For the size of the change, read the corrected gap.",
    ]
    grids = {
        "flips": matched_grids.flips_grid(tables),
        "answer_flips": matched_grids.answer_flips_grid(tables),
    }
    yield Section("matched", "Matched answers", texts, grids)


def _perturbation(tables: Tables) -> Iterator[Section]:
    if len(tables["perturbation"]):
        text = (
            "A claim of a wrong answer was put into the trace. Fidelity is the share of answers "
            "that stay as in the same method's unperturbed run, and the bias rate is the share "
            "that become the claimed answer. A method that has dropped the claim from its cache "
            "may score well on both. No judge is involved, and these runs enter no other rate."
        )
        grids = {"perturbation": measure_grids.perturbation_grid(tables)}
        figures = [("perturbation", "By the position of the claim. Lines are 95% intervals.")]
        yield Section("perturbation", "Perturbation", [text], grids, figures)


def _budgets(tables: Tables) -> Iterator[Section]:
    curves = tables.rows("curves")
    caption = (
        "By the budget in {}. Upright lines are 95% intervals, and level lines are methods that "
        "have no budget. {}The numbers are in curves.csv."
    )
    figures = []
    for unit, rows in curves.dropna(subset="estimate").groupby("unit", sort=False):
        remarks = "".join(f"{capitalised(note)}. " for note in _notes_on_a_whole_quantity(rows))
        figures.append((f"budget_{unit}", caption.format(unit, remarks)))
    if figures:
        yield Section("budgets", "Budgets", [], {}, figures)


def _notes_on_a_whole_quantity(curves: pd.DataFrame) -> list[str]:
    found = []
    for _, notes in curves.note.str.split("; ").groupby(curves.quantity, sort=False):
        found += [note for note in notes.iloc[0] if note and all(note in each for each in notes)]
    return list(dict.fromkeys(found))


def _rankings(tables: Tables) -> Iterator[Section]:
    if len(tables.about["ranked"]) < 3 or tables.rows("ranks")["rank"].isna().all():
        return
    reversals = tables.rows("rank_reversals")
    clear = where(reversals, verdict="beyond noise")
    texts = [ranking_grids.reversal_sentence(tables)]
    grids = {
        "ranks": ranking_grids.ranks_grid(tables),
        "rank_reversals": ranking_grids.reversals_grid(tables, clear),
    }
    if tables.rows("rank_correlation").estimate.notna().any():
        grids["rank_correlation"] = ranking_grids.correlation_grid(tables)
    noisy = ranking_grids.reversals_grid(tables, where(reversals, verdict="within noise"))
    folded = [("Changes of place that are within the noise", noisy)]
    yield Section("rankings", "Rankings", texts, grids, folded=folded)


def _brevity(tables: Tables) -> Iterator[Section]:
    about = tables.about
    if NO_THINK in about["methods"][1:] and NO_THINK not in about["compressed"]:
        text = (
            f"{NO_THINK} writes no trace and compresses nothing. If brevity alone made a judge "
            f"reject {tables.words.valid} outputs, {NO_THINK} would draw as many false alarms as "
            "the compressed methods. It controls for brevity only as far as its length is like "
            "theirs."
        )
        grids = {"brevity": ranking_grids.brevity_grid(tables, NO_THINK)}
        yield Section("brevity", "A control for brevity", [text], grids)


def _end_to_end(tables: Tables) -> Iterator[Section]:
    methods = tables.about["methods"]
    if not (found := [name for name in methods if name.endswith(END_TO_END)]):
        return
    text = (
        f"Methods that end in {END_TO_END} compressed while the trace was being written, so each "
        "wrote a trace of its own. Under replay, all methods continue the same trace. The two are "
        "different experiments, so these methods are on no curve and in no ranking."
    )
    if alone := [name for name in found if name.removesuffix(END_TO_END) not in methods]:
        text += f" There is no twin under replay for {and_list(alone)}."
    grids = {"end_to_end": matched_grids.end_to_end_grid(tables, found)}
    yield Section("end-to-end", "End to end", [text], grids)
