"""Equations 1 to 9 of docs/statistics.md, written out with nothing of judgekit's."""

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

    votes, length, known = o.filter(like="vote").to_numpy(), np.log1p(o.length), o.y.notna()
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
    return min(fits, key=lambda fit: fit[0])[1:]


def rate(o, s):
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
    theta, of_question = np.clip(theta, 0, 1), leverage.groupby(lab.q)
    for sign, room in ((-1, lambda p: p), (1, lambda p: 1 - p)):
        a, u = room(lab.g + e).clip(0.01, 0.99), room(unl.f + e).clip(0, 1)
        seen = (leverage * a) @ of_question.transform("sum") / (leverage @ a)
        h = max(seen, np.sqrt(w**3 @ a / (w @ a)) * (o.s @ o.s) / (lab.s @ w))
        steps[sign] = min(h / (1 + 1.5 * h) * (unl.s @ u**2) / (unl.s @ u), room(theta))  # (6)
    return SimpleNamespace(theta=theta, z=z, kappa=(of_question.sum() ** 2).sum(), steps=steps)


def margin(r, sign, share=1):
    t, b = r.steps[sign], min(r.steps.values())
    v = r.z @ r.z * (1 + r.kappa) + share * (0.5 * t**2 + 0.35 * b**2)
    third = sign * 2 * (r.z**3).sum() + 2 * share * (0.5 * t**3 - 0.35 * b**3)
    k = min(4 * v**3 / third**2, 40_000)  # (7)
    quantile = gamma.ppf(0.025 if third < 0 else 0.975, k)
    m = share * (0.5 * t - 0.35 * b) + abs(quantile - k) * np.sqrt(v / k)  # (8)
    return min(m, r.theta if sign < 0 else 1 - r.theta)


def gap(mine, base):
    n1, n0 = mine.task.value_counts(), base.task.value_counts()
    a, b = rate(mine, mine.task.map(n0 / (n1 + n0))), rate(base, base.task.map(n1 / (n1 + n0)))
    r = (a.z * b.z).sum() / np.sqrt((a.z @ a.z + a.kappa**2) * (b.z @ b.z + b.kappa**2))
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
    return o.assign(id=o.index, y=truth.astype(float).where(rng.random(len(o)) < o.p))


def audited(o):
    import judgekit

    drawn = o[o.y.notna()]
    return judgekit.audit(
        o[["id", "method", "task", "seed", "length"]].assign(question_id=o.q),
        o[["id"]].assign(one=o.vote1 < 0, two=o.vote2 < 0),
        drawn[["id"]].assign(annotator="simulated", label=1 - drawn.y),
        design=drawn[["id"]].assign(stratum=drawn.vote1, probability=drawn.p),
        baseline="a",
    )


@pytest.mark.parametrize(("seed", "chances"), [(0, (0.3, 0.1)), (1, (0.5, 0.5)), (2, (0.1, 0.04))])
@pytest.mark.parametrize("estimator", ["corrected", "human"])
def test_the_equations_give_the_audits_figures(seed, chances, estimator):
    o = simulated(seed, chances)
    result = audited(o)
    o["f"], o["g"] = predictions(o) if estimator == "corrected" else (0.0, 0.0)

    def reported(table, method):
        rows = table[(table.task == "(all)") & (table.estimator == estimator)]
        row = rows[rows.method == method].iloc[0]
        return pytest.approx([row.estimate, row.low, row.high], abs=1e-6)

    for method, own in o.groupby("method"):
        r = rate(own, own.length * 0 + 1)
        expected = [r.theta, r.theta - margin(r, -1), r.theta + margin(r, 1)]
        assert expected == reported(result.rates, method)
        if method != "a":
            plain = result.gaps[~result.gaps.length_controlled]
            assert gap(own, o[o.side]) == reported(plain, method)
