"""From checked tables to the evidence that every result table starts from."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property, partial, wraps
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from judgekit.calibration.design.labels import (
    Labels,
    annotator_error,
    reference_labels,
    usable_votes,
)
from judgekit.calibration.design.lengths import Buckets, LengthBins, length_bins
from judgekit.calibration.design.pairs import with_mirrors
from judgekit.calibration.design.population import (
    Answers,
    Population,
    all_outputs,
    baseline_partners,
    partners_within,
    seeds_of,
)
from judgekit.calibration.design.selection import signs_of_selection, tuning_of
from judgekit.calibration.design.strata import CovariatePatterns, covariate_patterns
from judgekit.calibration.design.weights import Weights, text_weights
from judgekit.calibration.estimators.balance import AtEqualLength, Balance, WithinBins
from judgekit.calibration.estimators.evidence import Evidence
from judgekit.calibration.estimators.rogan_gladen import class_weights, mean_verdicts
from judgekit.calibration.estimators.sample import Sample, model_terms
from judgekit.degeneracy import degenerate_kinds
from judgekit.options import AuditOptions
from judgekit.ratings import TIED, Design, Ratings
from judgekit.records import Inputs

Function = TypeVar("Function", bound=Callable[..., Any])

_NO_VOTES = pd.DataFrame(columns=["row", "annotator", "label", "kind", "role"], dtype=float)
_NO_VOTES = _NO_VOTES.astype({"row": int})


class AuditData:
    """One audit's data in the form that the estimators take. Costly parts are made on first use.

    Attributes:
        scale: That of the verdicts and the labels.
        inputs: The checked tables, in which a pair has become two items.
        settings: The audit's options.
        everyone: All outputs.
        answers: Those whose final answer was graded, with their grades.
        population: The audited outputs: the right answers, or all if answers were not graded.
        verdicts: The judges' ratings of the population.
        graded_verdicts: Their ratings of `answers`.
        votes: The annotators' ratings of the population, with a row for each.
        labels: The reference labels that those votes give.
        design: How the labelled outputs were drawn, if that is known.
    """

    def __init__(self, inputs: Inputs, settings: AuditOptions) -> None:
        self.scale = scale = settings.rating_scale
        inputs = with_mirrors(inputs) if scale.is_pairwise else inputs
        self.inputs, self.settings = inputs, settings
        self.population = self.everyone = everyone = all_outputs(inputs, settings)
        verdicts = Ratings.from_table(inputs.verdicts, "judge", len(everyone))
        self.verdicts = self.graded_verdicts = verdicts = verdicts.subset(everyone.source)
        self.answers = Answers(everyone, None)
        if "answer_correct" in inputs.outputs:
            grade = inputs.outputs["answer_correct"].to_numpy()[everyone.source]
            graded, right = np.flatnonzero(~np.isnan(grade)), np.flatnonzero(grade == 1)
            self.answers = Answers(everyone.subset(graded), grade[graded])
            self.graded_verdicts = verdicts.subset(graded)
            self.population, self.verdicts = everyone.subset(right), verdicts.subset(right)

        human = _NO_VOTES if inputs.human is None else inputs.human
        self.votes, self.label_kind = usable_votes(human, self.population)
        self.labels = reference_labels(self.votes, self.population, scale)
        self.annotator_error = annotator_error(
            self.labels, self.verdicts, settings.annotator_error, scale
        )
        self.bins = length_bins(self.population, settings.length_bins)
        self.tuning = tuning_of(inputs, self.population, self.verdicts, self.labels)
        self._predicting = self.verdicts.only_of(self.tuning.predicts)
        self._terms = cache(partial(model_terms, self.population, self._predicting))
        self.design = _design_of(inputs, self.population)
        self.results: dict[tuple[Any, ...], Any] = {}

    @cached_property
    def evidence(self) -> Evidence:
        is_finite = self.settings.target == "these_outputs"
        sample = self.sample_of(self.labels)
        return Evidence(self.population, self.verdicts, sample, is_finite, self.scale)

    def count(self, rows: np.ndarray) -> int:
        """How many outputs or pairs these rows of the population are."""
        return int(np.count_nonzero(~self.population.is_mirror[rows]))

    @property
    def n_audited(self) -> int:
        return int(np.count_nonzero(~self.population.is_mirror))

    @cached_property
    def n_labelled_texts(self) -> int:
        return self.count(self.labels.rows[self.labels.is_representative])

    @cached_property
    def double_votes(self) -> pd.DataFrame:
        """The first labels of each `text` that has several, with the mean of the `others`."""
        votes = self.votes[self.votes["role"] == "annotator"].dropna(subset="label")
        votes = votes.assign(text=self.population.representative[votes["row"].to_numpy(int)])
        votes = votes.drop_duplicates(["annotator", "text"]).sort_values("text", kind="stable")
        by_text = votes.groupby("text")["label"]
        n_others = by_text.transform("size") - 1
        others = (by_text.transform("sum") - votes["label"]) / n_others
        votes = votes[["annotator", "text", "label"]].assign(n_others=n_others, others=others)
        return votes[n_others > 0]

    @property
    def n_tied(self) -> int:
        """How many texts have as many votes for valid as against."""
        is_tied = (self.labels.value == TIED) & self.labels.is_representative
        return int(is_tied.sum()) if self.scale.is_binary else 0

    @cached_property
    def other_target(self) -> Evidence:
        """For these outputs alone if the audit is for new questions, and the other way round."""
        return replace(self.evidence, is_finite=not self.evidence.is_finite)

    @cached_property
    def waves_labelled(self) -> int:
        """How many of the design's waves have labels, or 0 if it names none."""
        if self.design is None or "wave" not in self.design.drawn:
            return 0
        drawn = self.design.drawn
        return drawn["wave"][drawn["row"].isin(self.labels.rows)].nunique()

    @cached_property
    def labels_due(self) -> int:
        """The drawn texts that nobody has labelled or skipped."""
        if self.design is None:
            return 0
        representative, seen = (
            self.population.representative,
            np.union1d(self.labels.rows, self.labels.skipped),
        )
        return self.count(
            np.setdiff1d(representative[self.design.drawn["row"]], representative[seen])
        )

    @cached_property
    def within_cells(self) -> Balance:
        return WithinBins.of_cells(self.population)

    @cached_property
    def at_equal_length(self) -> Balance:
        return AtEqualLength(self.population)

    @cached_property
    def graded_partners(self) -> np.ndarray:
        """For each of `answers`, the baseline's on the same question, or -1."""
        graded = self.answers.population
        return baseline_partners(graded, seeds_of(self.inputs.outputs, graded))

    @cached_property
    def partners(self) -> np.ndarray:
        """The same within `population`, where both answers are right."""
        return partners_within(self.population, self.answers.population, self.graded_partners)

    @cached_property
    def matched(self) -> Balance:
        return WithinBins.of_cells(self.population, self.partners)

    @cached_property
    def matched_at_equal_length(self) -> Balance:
        return AtEqualLength(self.population, self.partners)

    @cached_property
    def degenerate(self) -> pd.Series | None:
        """For each of `inputs.outputs`, its kind or NaN. None if that cannot be known."""
        return None if self.scale.is_pairwise else degenerate_kinds(self.inputs.outputs)

    def without(self, is_left_out: np.ndarray) -> "AuditData":
        """As if these of `inputs.outputs` had not been graded."""
        outputs = self.inputs.outputs
        grades = np.where(is_left_out, np.nan, outputs.get("answer_correct", 1.0))
        kept = replace(self.inputs, outputs=outputs.assign(answer_correct=grades))
        return AuditData(kept, self.settings)

    @cached_property
    def buckets(self) -> Buckets:
        return Buckets(self.population, self.bins)

    def sample_of(self, labels: Labels) -> Sample:
        """These labels with their weights. They need not be the audit's own labels."""
        return Sample(
            labels=labels,
            weights=self._weights(self._patterns, labels),
            annotator_error=self.annotator_error,
            tuning=self.tuning,
            population=self.population,
            terms=self._terms,
            scores=self._scores_if_chosen_by_label,
        )

    @cached_property
    def signs_of_selection(self) -> list[str]:
        """Why the labels do not look random, if nobody has said how they were chosen."""
        if self.design is not None or self.settings.labels_chosen:
            return []
        population = self.population
        position = self.inputs.outputs["position"].to_numpy()[population.source]
        return signs_of_selection(
            population, self._predicting, self.labels, self.buckets.bin, position, self.scale
        )

    @cached_property
    def _scores_if_chosen_by_label(self) -> np.ndarray | None:
        if self.design is not None or self.settings.labels_chosen != "by_label":
            return None
        return mean_verdicts(self._predicting)

    def weights_of(self, labels: Labels) -> np.ndarray:
        """The sampling weights that these labels would have, if they were the only ones."""
        weights = text_weights(self.population, self._patterns, labels, self.design)
        return 1 + self._as_chosen(weights, labels).unlabelled_weight

    def _weights(self, patterns: CovariatePatterns, labels: Labels) -> Weights:
        return self._as_chosen(self._weights_if_random(patterns, labels), labels)

    def _as_chosen(self, weights: Weights, labels: Labels) -> Weights:
        if (scores := self._scores_if_chosen_by_label) is not None:
            return class_weights(self.population, scores, labels, weights)
        return weights.for_labelled_alone(labels.rows) if self.signs_of_selection else weights

    def _weights_if_random(self, patterns: CovariatePatterns, labels: Labels) -> Weights:
        """A tune label represents only its own output, and leaves the rest to the test labels."""
        is_tune = self.tuning.is_tune[labels.rows]
        if not is_tune.any():
            return text_weights(self.population, patterns, labels, self.design)
        tests = labels.without(self.tuning.is_tune)
        weights = text_weights(self.population, patterns, tests, self.design)
        unlabelled_weight = np.zeros(len(labels.rows))
        unlabelled_weight[~is_tune], weights.uncovered[labels.rows] = weights.unlabelled_weight, 0
        return weights._replace(unlabelled_weight=unlabelled_weight)

    def sample_with_skips(self, value: np.ndarray) -> Sample:
        """The sample if the skipped outputs had been given these labels."""
        if not len(value):
            return self.evidence.sample
        answered = self.votes[self.votes["label"].notna()]
        filled = pd.DataFrame({"row": self.labels.skipped, "label": value})
        filled["role"] = "annotator"
        votes = pd.concat([answered, filled])
        return self.sample_of(reference_labels(votes, self.population, self.scale))

    def rebinned(self, bins: LengthBins) -> Evidence:
        """The evidence under other length bins, which matter only when there is no design."""
        if self.design is not None or bins.names == self.bins.names:
            return self.evidence
        weights = self._weights(self._patterns_in(bins), self.labels)
        return replace(self.evidence, sample=replace(self.evidence.sample, weights=weights))

    @cached_property
    def _patterns(self) -> CovariatePatterns:
        return self._patterns_in(self.bins)

    def _patterns_in(self, bins: LengthBins) -> CovariatePatterns:
        verdicts = self._predicting
        if not self.scale.is_binary:
            # Every further cut is one more that a few labels could miss by chance.
            is_by_verdict = self.settings.labels_chosen == "by_verdict"
            verdicts = verdicts.cut_into_levels() if is_by_verdict else verdicts.averaged().halved()
        length_bin = bins.of(self.population.compared_length)
        return covariate_patterns(self.population, verdicts, length_bin)


def shared(compute: Function) -> Function:
    """For work that several tables need: it is done once for each audit and further arguments."""

    @wraps(compute)
    def once(data: AuditData, *arguments: Any) -> Any:
        if (key := (compute, *arguments)) not in data.results:
            data.results[key] = compute(data, *arguments)
        return data.results[key]

    return cast(Function, once)


def _design_of(inputs: Inputs, population: Population) -> Design | None:
    """The design, by the population's rows. A blank stratum or wave means being in no draw."""
    if inputs.design is None:
        return None
    outputs, strata = inputs.outputs, inputs.design["stratum"].cat.categories
    covered = np.ones(len(outputs), dtype=bool)
    if "first_wave" in outputs:
        covered &= outputs["first_wave"].notna().to_numpy()
    if "stratum" in outputs and strata.isin(outputs["stratum"].cat.categories).all():
        covered &= outputs["stratum"].isin(strata).to_numpy()
    rows = population.rows_of(inputs.design["row"].to_numpy())
    ineligible = np.flatnonzero(~covered[population.source])
    return Design(inputs.design.assign(row=rows)[rows >= 0], ineligible)
