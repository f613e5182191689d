"""Every result table. The result's attributes, its files and the manual follow from this list.

To add a table, write a function under `@table_by_domain` or `@whole_table`, and name it here.
"""

from judgekit.calibration.tables import (
    advice,
    agreement,
    claims,
    disagreements,
    flips,
    measures,
    outputs,
    rankings,
    rates,
    scores,
    sensitivity,
)

_IN_ORDER = (
    rates.rates,
    rates.rwac,
    rates.accuracy,
    rates.gaps,
    claims.claims,
    agreement.agreement,
    agreement.bias,
    agreement.judge_agreement,
    agreement.human_agreement,
    outputs.binned_test,
    outputs.binned_rates,
    flips.flips,
    outputs.lengths,
    rates.missing,
    sensitivity.sensitivity,
    disagreements.disagreements,
    flips.answer_flips,
    measures.token_f1,
    measures.cache_size,
    outputs.mismatches,
    measures.retrieval_metrics,
    measures.perturbation,
    rankings.curves,
    rankings.ranks,
    rankings.rank_reversals,
    rankings.rank_correlation,
    rates.end_to_end,
    rates.matched_gaps,
    scores.auc,
    scores.cuts,
    outputs.degenerate_outputs,
    outputs.answer_rules,
    flips.matched_examples,
    rates.annotator_error,
    agreement.annotator_agreement,
    advice.judge_value,
    advice.forecast,
)
TABLES = {table.name: table for table in _IN_ORDER}
