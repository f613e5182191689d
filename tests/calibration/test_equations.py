"""The equations of docs/statistics.md for rates and gaps, written out on their own."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import gamma


def predictions(o):
    def each(*keys):
        return np.eye(o.groupby(list(keys)).ngroups)[o.groupby(list(keys)).ngroup()]

    votes, length = o.filter(like="vote").to_numpy(), np.log1p(o.length)
    known = o.y.notna() & (o.text == o.index)
    length, mean = ((length - length.mean()) / length.std(ddof=0)).to_numpy(), votes.mean(axis=1)
    centred = pd.Series(mean - mean.mean(), o.index).groupby(o.q)
    others = (centred.transform("sum") - centred.obj) / centred.transform("size")
    own = [(each("side"), 2), (each("method"), 1), (each("task"), 0.7), (length, 0.7)]
    own += [(each("method", "task"), 0.4)]
    judges = [(mean, 3), (each("method") * mean[:, None], 0.5), (mean * length, 0.3), (others, 1)]
    judges += [(votes, 0.7)] + [(each("side") * vote[:, None], 0.3) for vote in votes.T]
    fits = []
    for a, b in product((1, 0.25), (1, 0.05)):
        # Scaling a column by its spread makes the penalty the identity.
        x = np.column_stack([c * t * a for c, t in own] + [c * t * b for c, t in judges])
        xl, y, beta = x[known], o.y[known].to_numpy(), np.zeros(x.shape[1])
        for _ in range(30):
            f = expit(xl @ beta)
            inverse = np.linalg.inv(xl.T * (f * (1 - f)) @ xl + np.eye(len(beta)))
            beta += inverse @ (xl.T @ (y - f) - beta)  # (3)
        h = (xl @ inverse * xl).sum(axis=1)
        g = expit(xl @ beta - h * (y - f) / (1 - h * f * (1 - f)))  # (4)
        fits.append((((y - g) ** 2).sum(), expit(x @ beta), pd.Series(g, o.index[known])))
    _, f, g = min(fits, key=lambda fit: fit[0])
    return o.text.map(pd.Series(f, o.index)), o.text.map(g)


def rate(o, s, finite=False):
    """Of one method's outputs, at weights s."""
    o = o.assign(s=s / s.sum())
    lab, unl = o[o.y.notna()], o[o.y.isna()]
    d = len(unl) * (1 / lab.p - 1) / (1 / lab.p - 1).sum()  # (1)
    w, v, total = 1 + d, lab.s * d / (lab.s * d).sum(), unl.s.sum()
    e = v @ (lab.y - lab.g)
    filled = o.y.fillna(o.f + e)
    theta = o.s @ filled  # (2)
    z = (o.s * (filled - theta)).add(total * v * (lab.y - lab.g - e), fill_value=0)
    z, leverage, steps = z.groupby(o.q).sum(), lab.s + total * v, {}  # (5)
    theta, unit, heavy = np.clip(theta, 0, 1), lab.q, w
    if finite:
        leverage, heavy, unit = np.sqrt(leverage * total * v), np.sqrt(w * d), lab.text
        z = (leverage * (lab.y - lab.g - e)).groupby(unit).sum()  # (15)
    of_question = leverage.groupby(unit)
    for sign, room in ((-1, lambda p: p), (1, lambda p: 1 - p)):
        a, u = room(lab.g + e).clip(0.01, 0.99), room(unl.f + e).clip(0, 1)
        seen = (leverage * a) @ of_question.transform("sum") / (leverage @ a)
        h = max(seen, np.sqrt(heavy**3 @ a / (heavy @ a)) * (o.s @ o.s) / (lab.s @ w))
        size = (unl.s @ u**2) / (unl.s @ u) if u.any() else 1
        steps[sign] = min(h / (1 + 1.5 * h) * size, room(theta))  # (6)
    found = SimpleNamespace(theta=theta, z=z, kappa=(of_question.sum() ** 2).sum(), steps=steps)
    found.room, found.half = {-1: theta, 1: 1 - theta}, 0
    if finite:
        found.room = {-1: theta - lab.s @ lab.y, 1: lab.s @ lab.y + total - theta}
        found.half = unl.s @ unl.s / total / 2
    return found


def without_shared_texts(o, s, shared, constant):
    """Equation 21. `shared` is the part of each output's share `s` that the other side has too."""
    kept = (s - shared).round(15)
    r, part = rate(o, kept), kept.sum()
    theta = part * r.theta + (1 - part) * constant
    r.z = part * r.z + (kept * (r.theta - theta) + shared * (constant - theta)).groupby(o.q).sum()
    kappa = (s.groupby(o.q).sum() ** 2).sum()
    r.theta, r.room = theta, {-1: theta, 1: 1 - theta}
    r.steps = {k: max(part * r.steps[k], r.room[k] * kappa / (1 + 1.5 * kappa)) for k in (-1, 1)}
    return r


def margin(r, sign, share=1, tail=0.025):
    t, b = r.steps[sign], min(r.steps.values())
    v = r.z @ r.z * (1 + r.kappa) + share * (0.5 * t**2 + 0.35 * b**2)
    third = sign * 2 * (r.z**3).sum() + 2 * share * (0.5 * t**3 - 0.35 * b**3)
    k = min(4 * v**3 / third**2, 40_000) if third else 40_000  # (7)
    quantile = gamma.ppf(tail if third < 0 else 1 - tail, k)
    m = share * (0.5 * t - 0.35 * b) + abs(quantile - k) * np.sqrt(v / k)  # (8)
    return min(m + r.half, r.room[sign])


def gap(mine, base, finite=False, matched=False):
    s1, s0 = mine.length * 0 + 1, base.length * 0 + 1
    if matched:
        keys = [side.q * 2 + side.seed for side in (mine, base)]
        s1, s0 = keys[0].isin(keys[1]), keys[1].isin(keys[0])
    n1, n0 = s1.groupby(mine.task).sum(), s0.groupby(base.task).sum()
    s1, s0 = s1 * mine.task.map(n0 / (n1 + n0)), s0 * base.task.map(n1 / (n1 + n0))
    s1, s0 = s1 / s1.sum(), s0 / s0.sum()
    a, b = rate(mine, s1, finite), rate(base, s0, finite)
    both = pd.concat([s1.set_axis(mine.text), s0.set_axis(base.text)], axis=1).dropna().min(axis=1)
    if len(both):
        constant = np.average(base.y.fillna(base.chance)[both.index], weights=both)
        a = without_shared_texts(mine, s1, mine.text.map(both).fillna(0), constant)
        b = without_shared_texts(base, s0, base.text.map(both).fillna(0), constant)
    r = (a.z * b.z).sum() / np.sqrt((a.z @ a.z + a.kappa**2) * (b.z @ b.z + b.kappa**2))
    r = 0 if finite else r
    share, found = 0.65 + 2.5 * max(a.kappa - 0.15, b.kappa - 0.15, 0), [a.theta - b.theta]
    for sign in (-1, 1):
        m1, m0 = margin(a, sign, share), margin(b, -sign, share)
        found.append(found[0] + sign * np.sqrt(m1**2 + m0**2 - 2 * r * m1 * m0))  # (9)
    return found


def simulated(seed, chances):
    """Three methods, two tasks and two seeds. Rejected outputs are drawn more often."""
    rng = np.random.default_rng(seed)
    o = pd.DataFrame(product(range(150), "abc", (0, 1)), columns=["q", "method", "seed"])
    o = o.assign(side=o.method == "a", task=(o.q % 3 > 0).astype(str))[rng.random(len(o)) < 0.8]
    hardness = rng.normal(size=150)[o.q] + o.method.map({"a": -2, "b": -1, "c": 0})
    truth = rng.random(len(o)) < expit(hardness)
    for judge, error in (("vote1", 0.1), ("vote2", 0.3)):
        o[judge] = np.where(truth ^ (rng.random(len(o)) < error), 1, -1)
    o["length"], o["p"] = rng.integers(20, 400, len(o)), np.where(o.vote1 > 0, *chances)
    return o.assign(id=o.index, text=o.index, y=truth.astype(float).where(rng.random(len(o)) < o.p))


def audited(o, **options):
    import judgekit

    drawn = o[o.y.notna()]
    return judgekit.audit(
        o[["id", "method", "task", "seed", "length"]].assign(question_id=o.q, output=o.text),
        o[["id"]].assign(one=o.vote1 < 0, two=o.vote2 < 0),
        drawn[["id"]].assign(annotator="simulated", label=1 - drawn.y),
        design=drawn[["id"]].assign(stratum=drawn.vote1, probability=drawn.p),
        baseline="a",
        **options,
    )


def reported(table, method, estimator):
    rows = table[(table.task == "(all)") & (table.estimator == estimator)]
    row = rows[rows.method == method].iloc[0]  # A gap's first row is the plain one.
    return pytest.approx([row.estimate, row.low, row.high], abs=1e-6)


@pytest.mark.parametrize(("seed", "chances"), [(0, (0.3, 0.1)), (1, (0.5, 0.5)), (2, (0.1, 0.04))])
@pytest.mark.parametrize("estimator", ["corrected", "human"])
@pytest.mark.parametrize("target", ["new_questions", "these_outputs"])
def test_the_equations_give_the_audits_figures(seed, chances, estimator, target):
    o, finite = simulated(seed, chances), target == "these_outputs"
    result = audited(o, target=target)
    o["f"], o["g"] = predictions(o) if estimator == "corrected" else (0.0, 0.0)
    for method, own in o.groupby("method"):
        r = rate(own, own.length * 0 + 1, finite)
        expected = [r.theta, r.theta - margin(r, -1), r.theta + margin(r, 1)]
        assert expected == reported(result.rates, method, estimator)
        for table, matched in ((result.gaps, False), (result.matched_gaps, True)):
            if method != "a":
                assert gap(own, o[o.side], finite, matched) == reported(table, method, estimator)


@pytest.mark.parametrize("estimator", ["corrected", "human"])
def test_and_with_identical_texts(estimator):
    o = simulated(3, (0.4, 0.2))
    twin = (o.q * 2 + o.seed).map(o[o.side].id.set_axis(o[o.side].q * 2 + o[o.side].seed))
    o["text"] = twin.where((o.method == "b") & (o.q % 4 > 0)).fillna(o.id).astype(int)
    o["y"] = o.y.where(o.y.isna(), o.y.groupby(o.text).transform("first"))
    result = audited(o)

    odds = (1 / o.p - 1).where(o.y.notna()).groupby(o.text)
    d = odds.transform("sum") / odds.transform("size") * (odds.transform("count") == 1)  # (13)
    o["y"], o["p"] = o.y.groupby(o.text).transform("first"), 1 / (1 + d)
    o["chance"], g = predictions(o)
    o["f"], o["g"] = (o.chance, g) if estimator == "corrected" else (0.0, 0.0)
    assert gap(o[o.method == "b"], o[o.side]) == reported(result.gaps, "b", estimator)


def test_and_for_how_far_a_judges_rate_is_off():
    o = simulated(0, (0.3, 0.1))
    claims = audited(o).claims.query("task == '(all)' and claim == 'rate_off' and judge == 'one'")
    o["f"], o["g"] = predictions(o)
    own = o[o.method == "c"]
    corrected, rejects = rate(own, own.length * 0 + 1), (own.vote1 > 0).astype(float)
    theta, kappa = rejects.mean(), ((own.groupby("q").size() / len(own)) ** 2).sum()
    z = ((rejects - theta) / len(own)).groupby(own.q).sum()
    steps = {-1: theta * kappa / (1 + 1.5 * kappa), 1: (1 - theta) * kappa / (1 + 1.5 * kappa)}
    off = SimpleNamespace(
        z=z - corrected.z, kappa=corrected.kappa, half=0, room={-1: 2, 1: 2}
    )  # (17)
    off.steps = {sign: max(steps[sign], corrected.steps[-sign]) for sign in (-1, 1)}
    estimate, tail = theta - corrected.theta, 0.025 / 6  # For three methods and two judges.
    limits = [estimate + sign * margin(off, sign, tail=tail) for sign in (-1, 1)]
    row = claims[claims.method == "c"].iloc[0]
    assert [row.estimate, row.low, row.high] == pytest.approx([estimate, *limits], abs=1e-6)


def test_and_for_a_rate_without_the_annotators_errors():
    o = simulated(1, (0.5, 0.5))
    result = audited(o)
    keys = "task == '(all)' and method == 'c'"
    rate = result.rates.query(f"{keys} and estimator == 'corrected'").iloc[0]
    moved = result.annotator_error.query(f"{keys} and quantity == 'rate'").iloc[0]
    without_errors = [(limit - 0.2) / (1 - 0.2 - 0.2) for limit in (rate.low, rate.high)]  # (18)
    assert moved.error_rate == 0.2
    assert [moved.low, moved.high] == pytest.approx(without_errors, abs=1e-6)
