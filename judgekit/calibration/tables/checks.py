"""Signs that the tables do not mean what their author intended, and notes on how they were used."""

from collections.abc import Iterator

import numpy as np

from judgekit.calibration.estimators.data import AuditData
from judgekit.calibration.stats.arrays import ratio
from judgekit.calibration.tables.measures import retrieval_warnings
from judgekit.calibration.tables.outputs import guess_warnings_of
from judgekit.errors import listed, quoted
from judgekit.options import END_TO_END
from judgekit.ratings import TIED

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
            f"{len(outside):,} labelled outputs are not in the design. Each counts for itself "
            "alone, and stands for no other output."
        )
    implied = (1 / data.design.drawn["probability"]).sum()
    present = len(data.population) - len(data.design.ineligible)
    if not present / DESIGN_TOLERANCE <= implied <= present * DESIGN_TOLERANCE:
        yield (
            f"The design's probabilities stand for {implied:,.0f} outputs, but the audit covers "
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
            "No label is a test, or the tune labels were picked for a judge's errors and not at "
            "random. So the corrected figures rest on the labels alone, and no judge's agreement "
            "can be trusted. Have a new wave labelled."
        )
        return
    for judge in np.flatnonzero(tuning.has_leaked):
        yield (
            f"The prompt of {quoted(judges[judge])} quotes labelled outputs that are not in the "
            "tune split, so those labels have leaked into it. The corrected figures leave this "
            "judge out, and stay valid. Its agreement can rest only on the labels that it does "
            "not quote. Set labels apart with `judgekit label split`, and quote only those."
        )


def _inverted_judges(data: AuditData) -> Iterator[str]:
    votes, labels = np.sign(data.verdicts.votes).astype(np.int8), data.labels
    everyone = votes.sum(axis=0, dtype=np.int8)
    for judge, own in zip(data.verdicts.raters, votes, strict=True):
        against = "the labels"
        signal = _association(own[labels.rows], np.sign(labels.value - TIED))
        # Labels that were picked for a judge's errors would make any judge look inverted.
        if abs(signal) < INVERTED_BEYOND or data.signs_of_selection:
            against, signal = "the other judges", _association(own, np.sign(everyone - own))
        if signal < -INVERTED_BEYOND:
            yield (
                f"The judge {quoted(judge)} looks inverted: it tends to say the opposite of "
                f"{against}. The label 1 must mean valid. If this judge's 1 means invalid, pass "
                "--invert with its name (in Python, invert=)."
            )


def _association(first: np.ndarray, second: np.ndarray) -> float:
    """The correlation of two rows of votes (1, -1, or 0 for none) in standard errors."""
    table = np.bincount((first * 3 + second + 4).astype(np.uint8), minlength=9).astype(float)
    a, b, c, d = table[[0, 2, 6, 8]]
    margins = (a + b) * (c + d) * (a + c) * (b + d)
    return float(ratio((a * d - b * c) * np.sqrt(a + b + c + d), np.sqrt(margins), 0.0))


def notes_for(data: AuditData) -> Iterator[str]:
    """What a reader must know about how the input was used."""
    inputs, population, labels = data.inputs, data.population, data.labels
    if data.answers.correct is None:
        flaw = data.settings.rating_scale.worst.name
        yield f"There is no answer_correct, so the rates are {flaw} rates of all outputs, not RWAC."
    elif ungraded := len(inputs.outputs) - len(data.answers.population):
        yield f"{ungraded:,} outputs with a blank answer_correct are left out of every rate."
    if inputs.length_unit == "none":
        yield "There is no text or length. Name one with --column output=NAME or length=NAME."
    if not population.has_baseline and len(population.methods) > 1:
        yield "There is no baseline, so there are no gaps. Name a method with --baseline."
    if inputs.length_unit == "words":
        yield "There is no length column, so length is the number of words."
    if not {"question_id", "question"} & set(inputs.outputs):
        yield "There is no question_id, so every output counts as a question of its own."
    yield from _question_notes(data)
    if population.has_duplicates:
        yield (
            f"The {len(population):,} audited outputs are {population.n_texts:,} different texts. "
            "Outputs of a question that have the same text share their labels, and cancel in a gap."
        )
    controls = [name for name in data.settings.controls if name in population.methods]
    if controls and population.has_baseline:
        yield f"Controls are not pooled with the other methods: {listed(controls)}."
    named = {data.settings.baseline, *controls}
    apart = [one for one in population.methods if not (one in named or data.settings.pools(one))]
    if apart and data.settings.compressed:
        yield f"These methods were not chosen for (compressed): {listed(apart)}."
    elif apart and population.has_baseline:
        yield f"Methods that end in {END_TO_END} are not pooled with those under replay."
    if len({name.endswith(END_TO_END) for name in data.settings.compressed or ()}) > 1:
        yield f"(compressed) was chosen to mix {END_TO_END} methods with those under replay."
    for judge, is_rated in zip(data.verdicts.raters, data.verdicts.is_rated, strict=True):
        if absent := np.count_nonzero(~is_rated):
            yield f"{judge} has no verdict on {absent:,} of {len(population):,} audited outputs."
    if inputs.human is None:
        return
    for judge in np.compress(data.tuning.is_pilot, data.verdicts.raters):
        yield f"{judge} was tried on labelled outputs, and has no part in the corrected figures."
    if tune := np.sum(data.tuning.is_tune[labels.read]):
        yield (
            f"{tune:,} labels are in the tune split. Each counts for its own output alone, and "
            "the judges' errors and agreement are measured on the others."
        )
    of_kind = inputs.human["kind"] == data.label_kind
    if data.label_kind == "human" and (unused := (~of_kind).sum()):
        yield f"{unused:,} model-labelled rows were set aside: they never vote beside human labels."
    if unused := of_kind.sum() - len(data.votes):
        yield f"{unused:,} labels are on outputs without a right answer, and are not used."
    if rechecked := np.sum(labels.is_rechecked & labels.is_representative):
        yield (
            f"{rechecked:,} labels were rechecked. That cannot find an error that the judges and "
            "the annotator share, so it may flatter the judges."
        )
    if len(labels.skipped):
        yield f"{len(labels.skipped):,} outputs got no label (skipped or cannot tell)."
    if ties := np.sum((labels.value == TIED) & labels.is_representative):
        yield f"{ties:,} outputs have tied labels, which count half for each side."
    is_test = ~data.tuning.is_tune[labels.rows]
    weight, method = data.evidence.sample.weight[is_test], population.method[labels.rows[is_test]]
    counts, totals, squares = (np.bincount(method, weight**power) for power in (0, 1, 2))
    if len(uneven := np.flatnonzero(totals**2 < MIN_EFFECTIVE_SHARE * counts * squares)):
        names = listed(population.methods[code] for code in uneven)
        yield f"The labels of {names} have very unequal weights, so intervals may be too narrow."
    if data.design is not None:
        if late := len(np.setdiff1d(data.design.ineligible, labels.rows)):
            yield f"{late:,} outputs were in no draw, so no label speaks for them."
        if waiting := data.labels_due:
            yield f"{waiting:,} drawn outputs await a label, and are taken as missing at random."
    elif data.settings.labels_chosen == "by_label":
        yield (
            "The labels were chosen by their own value, so they measure only how the judges treat "
            "valid and invalid outputs. Corrected figures are Rogan-Gladen estimates, which assume "
            "that the labelled outputs of each class are typical of that class in their method."
        )
    elif 0 < len(labels.rows) < len(population) and not data.signs_of_selection:
        yield (
            "No design was given, so the labels are taken as a random sample within method, "
            "length bin and verdict."
        )


def _question_notes(data: AuditData) -> Iterator[str]:
    everyone, inputs = data.everyone, data.inputs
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
            yield f"{unranked:,} questions have relevance labels but no list, and are not scored."
