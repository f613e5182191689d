"""Quick versions of the validation scripts.

With this few studies a correct method scatters around its target, so each test fails only when
the count would be very unlikely at the target.
"""

import json

import pandas as pd
import pytest
from scipy.stats import binom

import judgekit
from analyses import claims, coverage, d2t, import_speed, sampling, speed
from tests.helpers import SHARED, needs_shared

UNLIKELY = 0.001


# The analyses run every scenario with hundreds of studies. These are the hardest of each kind.
@pytest.mark.parametrize("name", ["4% baseline", "oversampled, misses half", "repeated seeds"])
def test_intervals_cover(name):
    studies = 25
    found = pd.concat(coverage.judgekit_intervals(name, seed) for seed in range(studies))
    figures = coverage.scored(name, found).query("level == 'all' and defined > 0.7")
    assert {"rate", "gap", "length_controlled_gap", "kappa"} <= set(figures.quantity)
    assert figures.coverage.min() >= binom.ppf(UNLIKELY, studies, coverage.TARGET) / studies
    assert figures.coverage.mean() >= coverage.TARGET
    widths = figures.query("quantity == 'gap' and side == 'others'").set_index("estimator").width
    assert widths["corrected"] < (0.72 if name == "4% baseline" else 1.05) * widths["human"]


def test_the_coverage_check_fails_the_normal_approximation():
    name = "oversampled, misses half"
    found = pd.concat(coverage.peer_intervals(name, seed) for seed in range(25))
    assert (coverage.scored(name, found).groupby("estimator").coverage.min() < 0.85).all()


def test_intervals_cover_the_figures_of_these_outputs():
    name, studies = "misses half", 10
    found = pd.concat(coverage.intervals_for_these_outputs(name, seed) for seed in range(studies))
    figures = coverage.scored(name, found)
    assert figures.coverage.min() >= binom.ppf(UNLIKELY, studies, coverage.TARGET) / studies
    assert figures.coverage.mean() >= coverage.TARGET


# Each fault of a judge must be found in one of these, and not be claimed in another.
@pytest.mark.parametrize(
    "name",
    [
        "fair, no gap",
        "fair, oversampled",
        "harsh on compressed, 5% label errors",
        "harsh on short",
        "harsh on compressed, small gap",
        "misses half",
    ],
)
def test_claims_accuse_rarely_and_catch_often(name):
    studies = 12
    shares = claims.share_of_yes(pd.concat(claims.headline(name, seed) for seed in range(studies)))
    for claim, (least, most) in claims.SCENARIOS[name][1].items():
        said_yes = round(shares[claim] * studies)
        assert binom.ppf(UNLIKELY, studies, least) <= said_yes <= binom.isf(UNLIKELY, studies, most)


def test_the_benchmark_runs(tmp_path):
    speed.write_study(2400, tmp_path, "shuffled")
    seconds, peak = speed.measure("audit, every table", tmp_path, repeats=1)
    assert len(seconds) == 1 and peak > 0
    assert len(speed.ALL_TABLES) > len(speed.MAIN_TABLES)


def test_d2t_records_become_labels(tmp_path):
    record = {"dataset": "d2t-football", "split": "test", "example_idx": 7, "setup_id": "phi3.5"}
    records = [record | {"annotations": [{"type": kind}]} for kind in (0, 1, 2)]
    path = tmp_path / "annotations.jsonl"
    path.write_text("\n".join(map(json.dumps, [*records, record | {"split": "iaa"}])))
    found = d2t.read_test_split(path)
    assert found.label.tolist() == [0, 0, 1]
    assert set(found.id) == {"football-007-phi3-5"}


@needs_shared
def test_200_labels_bring_d2ts_gaps_nearer_than_most_judges():
    outputs, verdicts = SHARED / "d2t/outputs.jsonl", SHARED / "d2t/verdicts.csv"
    human = pd.read_csv(SHARED / "d2t/human.csv").query("annotator == 'group0'")
    draws = [d2t.gaps_from_a_few((outputs, verdicts, human, 200), seed) for seed in range(10)]
    table = d2t.distances(
        d2t.plain_gaps(outputs, verdicts, human), pd.concat(draws, ignore_index=True)
    )
    assert table.error["corrected"] < 0.75 * table.error.drop(["corrected", "human"]).median()
    assert table.holds["corrected"] > 0.85


def test_the_samplers_gaps_cover_and_are_narrow_and_as_planned():
    name = "one judge"
    found = sampling.summary(pd.concat(sampling.one_run(name, seed) for seed in range(8)))
    assert found["coverage"] >= binom.ppf(UNLIKELY, 88, coverage.TARGET) / 88
    assert found["width / peer's"] < 0.64
    assert sampling.plan_of_run(name, 0).width.mean() == pytest.approx(found["width"], rel=0.2)


def test_the_import_benchmark_runs(tmp_path):
    import_speed.write_outputs(tmp_path / "outputs.jsonl", 50)
    import_speed.with_judgekit(tmp_path / "outputs.jsonl", tmp_path)
    assert sum(row["outputs"] for row in judgekit.Study(tmp_path).status()["methods"]) == 50
