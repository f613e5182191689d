"""Signs that the tables do not mean what their author intended, and notes on how they were used."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from judgekit.calibration.estimators.data import AuditData
from judgekit.calibration.stats.arrays import ratio
from judgekit.calibration.tables.measures import retrieval_warnings
from judgekit.calibration.tables.outputs import guess_warnings_of
from judgekit.errors import listed, plural, quoted
from judgekit.options import END_TO_END
from judgekit.records import ONLY_METHOD

# A judge is called inverted when its correlation with a reference is this many SEs below 0.
INVERTED_BEYOND = 2.5
# How far the outputs that a design stands for may be from those present, as a factor.
DESIGN_TOLERANCE = 1.5
# Weights are very unequal when labels are worth less than this share of as many equal ones.
MIN_EFFECTIVE_SHARE = 1 / 3


def warnings_for(data: AuditData) -> Iterator[str]:
    yield from _selection_warnings(data)
    yield from _inverted_judges(data)
    yield from _tuning_warnings(data)
    yield from guess_warnings_of(data.inputs.outputs)
    yield from retrieval_warnings(data.inputs, data.settings.baseline)
    known = data.population.methods
    for name in ("retrieval", "perturbed"):
        table = getattr(data.inputs, name)
        if table is not None and len(new := table["method"].cat.categories.difference(known)):
            yield f"The {name} table has methods that no output has: {listed(new)}."
    if not len(data.population):
        yield "No output has a right answer, so there is nothing to audit."
    if data.design is None:
        return
    representative = data.population.representative
    outside = np.setdiff1d(data.labels.representative, representative[data.design.drawn["row"]])
    if len(outside):
        yield (
            f"The design does not list {data.count(outside):,} of the labelled outputs. Their "
            "labels count for those outputs alone, and are not used to correct the others."
        )
    implied = (1 / data.design.drawn["probability"]).sum()
    present = len(data.population) - len(data.design.ineligible)
    if data.scale.is_pairwise:
        implied, present = implied / 2, present // 2
    if not present / DESIGN_TOLERANCE <= implied <= present * DESIGN_TOLERANCE:
        yield (
            f"The design's probabilities imply {implied:,.0f} outputs, but the audit covers "
            f"{present:,}. Its weights were scaled to fit, which is right only if every one of "
            "these outputs could have been drawn."
        )


def _selection_warnings(data: AuditData) -> Iterator[str]:
    if data.design is not None and data.settings.labels_chosen:
        yield "--labels-chosen has no effect, because the design says how the labels were drawn."
    if not data.signs_of_selection:
        return
    yield (
        f"The labels do not look like a random sample: {'; and '.join(data.signs_of_selection)}. "
        "So there is no corrected figure and no verdict, except where nearly every output has a "
        "label. Say how the labelled outputs were chosen with --labels-chosen (in Python or under "
        "[audit], labels_chosen): `random`; `by_verdict` if at random among those with each "
        "verdict; or `by_label` if people collected a set number of valid and of invalid outputs. "
        "If none of these is true, have a random sample labelled."
    )


def _tuning_warnings(data: AuditData) -> Iterator[str]:
    tuning, judges = data.tuning, np.array(data.verdicts.raters)
    if tuning.is_split_void:
        yield (
            "All labels were used to tune a judge, or those that were had been picked for its "
            "errors. So the corrected figures rest on the labels alone, and no judge's agreement "
            "can be trusted. Have a new random sample labelled."
        )
        return
    for judge in np.flatnonzero(tuning.has_leaked):
        yield (
            f"The prompt of {quoted(judges[judge])} quotes labelled outputs that are not in the "
            "tune split, so those labels have leaked into it. The corrected figures leave this "
            "judge out, and stay valid. Its agreement can rest only on the labels that it does "
            "not quote. Set a random part of the labels apart for tuning, and quote only those."
        )


def _inverted_judges(data: AuditData) -> Iterator[str]:
    labels, scale = data.labels, data.scale
    if scale.is_pairwise:  # Such a judge names its choice, so if it is contrary it is just wrong.
        yield from _second_orders_by_position(data)
        return
    votes, reference = data.verdicts.votes, 2 * labels.value - 1
    association: Callable[[np.ndarray, np.ndarray], float] = _association
    if scale.is_graded:
        votes, association = np.where(data.verdicts.is_rated, votes, np.nan), _correlation
    else:
        votes = votes.astype(np.int8)
    everyone = np.nansum(votes, axis=0, dtype=votes.dtype)
    for judge, own in zip(data.verdicts.raters, votes, strict=True):
        against, signal = "the labels", association(own[labels.rows], reference)
        # Labels that were picked for a judge's errors would make any judge look inverted.
        if abs(signal) < INVERTED_BEYOND or data.signs_of_selection:
            against, signal = "the other judges", association(own, everyone - own)
        if signal < -INVERTED_BEYOND:
            best = "1 means invalid" if scale.is_binary else "highest grade is its worst"
            yield (
                f"The judge {quoted(judge)} looks inverted, because it tends to say the opposite "
                f"of {against}. If its {best}, pass --invert with its name (in Python, invert=)."
            )


def _second_orders_by_position(data: AuditData) -> Iterator[str]:
    """A bias for a position shifts a judge's two orders apart, but cannot make them opposites."""
    verdicts = data.inputs.verdicts
    if "b_first" not in verdicts:
        return
    both = verdicts[verdicts["row"] < data.n_audited].dropna(subset=["a_first", "b_first"])
    for judge, own in both.groupby("judge", observed=True):
        if _correlation(own["a_first"].to_numpy(), own["b_first"].to_numpy()) < -INVERTED_BEYOND:
            yield (
                f"The verdicts of {quoted(judge)} with b shown first tend to be the opposite of "
                "its others. They must name the row's own a and b. If a there means the output "
                "that was shown first, pass --invert with that column's name (in Python, invert=)."
            )


def _association(first: np.ndarray, second: np.ndarray) -> float:
    """The correlation of votes (1, -1, or 0 for none) with a sum of others, in standard errors."""
    table = np.bincount((first * 3 + np.sign(second) + 4).astype(np.uint8), minlength=9).astype(
        float
    )
    a, b, c, d = table[[0, 2, 6, 8]]
    margins = (a + b) * (c + d) * (a + c) * (b + d)
    return float(ratio((a * d - b * c) * np.sqrt(a + b + c + d), np.sqrt(margins), 0.0))


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """The same for grades, where NaN means none."""
    both = np.array([first, second], dtype=float)[:, ~np.isnan(first)]
    if not both.size:
        return 0.0
    both = (both - both.mean(axis=1, keepdims=True)).round(6)
    spread = np.sqrt(np.prod(np.sum(both**2, axis=1)) / both.shape[1])
    return float(ratio(np.sum(both[0] * both[1]), spread, 0.0))


def notes_for(data: AuditData) -> Iterator[str]:
    """What a reader must know about how the input was used."""
    yield from _output_notes(data)
    yield from _question_notes(data)
    yield from _pooling_notes(data)
    yield from _unranked_notes(data)
    is_counted, items = ~data.population.is_mirror, "pairs" if data.scale.is_pairwise else "outputs"
    for judge, is_rated in zip(data.verdicts.raters, data.verdicts.is_rated, strict=True):
        if 0 < (absent := np.count_nonzero(~is_rated & is_counted)) < data.n_audited:
            yield f"{judge} has no verdict on {absent:,} of the {data.n_audited:,} {items}."
    if data.inputs.human is not None:
        yield from _label_notes(data, data.inputs.human)
        yield from _design_notes(data)


def _output_notes(data: AuditData) -> Iterator[str]:
    inputs, population = data.inputs, data.population
    if ungraded := len(inputs.outputs) - len(data.answers.population):
        yield f"Every figure leaves out {plural(ungraded, 'output')} with a blank answer_correct."
    side = "_a" if data.scale.is_pairwise else ""
    if population.methods == (ONLY_METHOD,):
        yield (
            f"There is no column method{side}, so nothing is ranked. If your systems are in a "
            f"column of another name, pass --column method{side}=NAME."
        )
    if inputs.length_unit == "none":
        yield (
            "There is no text or length, so nothing is said about length. Name such a column with "
            f"--column output{side}=NAME or --column length{side}=NAME."
        )
    if inputs.length_unit == "words":
        yield "There is no length column, so length is the number of words."
    if population.has_duplicates:
        yield (
            f"The {len(population):,} audited outputs hold {population.n_texts:,} distinct texts, "
            "because methods can give the same output for a question. Those outputs share their "
            f"labels, and {data.n_labelled_texts:,} distinct texts have one."
        )


def _unranked_notes(data: AuditData) -> Iterator[str]:
    population = data.population
    if population.pairs is None or len(population.methods) == 1:
        return
    is_ranked = data.evidence.tournament(population.all_cells).meetings.any(axis=1)
    if apart := np.compress(~is_ranked, population.methods).tolist():
        yield (
            f"There is no win rate for {listed(apart)}, which no pair connects with the ranked "
            "systems. Add pairs between the two groups, or audit each group alone."
        )


def _pooling_notes(data: AuditData) -> Iterator[str]:
    population, settings = data.population, data.settings
    if not population.has_baseline:
        return
    if controls := [name for name in settings.controls if name in population.methods]:
        yield f"The pooled gap leaves out the controls, which are {listed(controls)}."
    named = {settings.baseline, *controls}
    apart = [one for one in population.methods if not (one in named or settings.pools(one))]
    if apart and settings.compressed:
        yield f"The pooled gap leaves out {listed(apart)}, as was asked."
    elif apart:
        yield f"Methods that end in {END_TO_END} are not pooled with those under replay."
    if len({name.endswith(END_TO_END) for name in settings.compressed or ()}) > 1:
        yield f"The pooled gap mixes {END_TO_END} methods with those under replay, as was asked."


def _label_notes(data: AuditData, human: pd.DataFrame) -> Iterator[str]:
    labels, texts = data.labels, data.labels.rows[data.labels.is_representative]
    for judge in np.compress(data.tuning.is_pilot, data.verdicts.raters):
        yield f"{judge} was tried on labelled outputs, and has no part in the corrected figures."
    if tune := data.count(labels.read[data.tuning.is_tune[labels.read]]):
        yield (
            f"The labels of {plural(tune, 'output')} were set apart for tuning. They count for "
            "those outputs alone, and the judges are tested on the other labels."
        )
    of_kind = human["kind"] == data.label_kind
    if data.label_kind == "human" and (unused := (~of_kind).sum()):
        unused //= 2 if data.scale.is_pairwise else 1
        yield f"There are human labels, so the audit leaves out {plural(unused, 'model label')}."
    if unused := of_kind.sum() - len(data.votes):
        yield f"The audit leaves out {plural(unused, 'label')} on outputs without a right answer."
    if rechecked := data.count(texts[labels.is_rechecked[labels.is_representative]]):
        yield (
            f"A second reading was made of {plural(rechecked, 'output')}, to check the labels "
            "that contradicted the judges. That cannot find an error that both share, so it may "
            "flatter the judges."
        )
    if skipped := data.count(labels.skipped):
        yield f"The annotators skipped {plural(skipped, 'output')}, or could not tell the label."
    if ties := data.n_tied:
        yield f"The labels are tied on {plural(ties, 'output')}. A tie counts as half valid."


def _design_notes(data: AuditData) -> Iterator[str]:
    population, labels = data.population, data.labels
    is_test = ~data.tuning.is_tune[labels.rows]
    weight, method = data.evidence.sample.weight[is_test], population.method[labels.rows[is_test]]
    counts, totals, squares = (np.bincount(method, weight**power) for power in (0, 1, 2))
    if len(uneven := np.flatnonzero(totals**2 < MIN_EFFECTIVE_SHARE * counts * squares)):
        names = listed(population.methods[code] for code in uneven)
        yield f"The labels of {names} have very unequal weights, so intervals may be too narrow."
    if data.design is not None:
        if late := data.count(np.setdiff1d(data.design.ineligible, labels.rows)):
            yield f"No draw could have chosen {late:,} of the outputs, so no label represents them."
    elif data.settings.labels_chosen == "by_label":
        yield (
            "The labels were chosen by their own value, so they measure only how the judges treat "
            "valid and invalid outputs. Corrected figures are Rogan-Gladen estimates, which assume "
            "that the labelled outputs of each class are typical of that class in their method."
        )


def _question_notes(data: AuditData) -> Iterator[str]:
    everyone, inputs = data.everyone, data.inputs
    if not {"question_id", "question"} & set(inputs.outputs):
        item = "pair" if data.scale.is_pairwise else "output"
        yield f"There is no question_id, so every {item} counts as a question of its own."
    task = np.unique([task for _, task in everyone.cells], return_inverse=True)[1]
    if task.any() and "question_id" in inputs.outputs:
        crosses = (np.diff(everyone.question) == 0) & (np.diff(task.take(everyone.cell)) != 0)
        if shared := len(np.unique(everyone.question[1:][crosses])):
            yield (
                f"{shared:,} question ids occur in several tasks, and each counts as one question. "
                "If they are different questions, the figures that pool tasks are too cautious."
            )
    if inputs.retrieval is not None and inputs.relevance is not None:
        labelled = inputs.relevance["question_id"].cat.categories
        ranked = inputs.retrieval["question_id"].cat.categories
        if unranked := len(labelled.difference(ranked)):
            yield f"Retrieval leaves out {plural(unranked, 'question')} with labels but no list."
