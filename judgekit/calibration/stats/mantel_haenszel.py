"""The test of a common odds ratio over strata."""

import numpy as np
from scipy.special import chdtrc, ndtri

from judgekit.calibration.rows import Row
from judgekit.calibration.stats.intervals import ALPHA


def mantel_haenszel(tables: np.ndarray) -> Row:
    """The Cochran-Mantel-Haenszel test, without continuity correction, of 2 x 2 x strata counts."""
    from statsmodels.stats.contingency_tables import StratifiedTable

    informative = tables.sum(axis=0).all(axis=0) & tables.sum(axis=1).all(axis=0)
    row = dict.fromkeys(("odds_ratio", "low", "high", "chi_square", "p_value"), np.nan)
    counts = {"n": tables.sum(), "strata": informative.sum()}
    if not informative.any():
        return row | counts | {"note": "no bin holds both sides and both verdicts"}
    tables = tables[..., informative].astype(float)
    stratified = StratifiedTable(tables)
    row["chi_square"] = stratified.test_null_odds(correction=False).statistic
    row["p_value"] = chdtrc(1, row["chi_square"])  # statsmodels' own rounds to 0 below 1e-16.
    if not ((tables[0, 0] * tables[1, 1]).any() and (tables[0, 1] * tables[1, 0]).any()):
        return row | counts | {"note": "the odds ratio is 0 or infinite"}
    factor = np.exp(ndtri(1 - ALPHA / 2) * stratified.logodds_pooled_se)
    odds = stratified.oddsratio_pooled
    return row | counts | {"odds_ratio": odds, "low": odds / factor, "high": odds * factor}
