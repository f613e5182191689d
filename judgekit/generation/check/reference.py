"""Reference implementations: each paper's rule with plain loops, to test the fast ones against.

Each is named after its method's family. An eviction rule takes the queries `q`, keys `k` and values
`v` as [heads, tokens, channels], the start of the span, and the settings `s`. It returns, for each
key head, the set of tokens kept from the span. A quantization rule takes one head's keys and
values, and returns them rounded.
"""

import math
from typing import Any

import numpy as np

Array = np.ndarray
MethodSettings = dict[str, Any]
Kept = list[set[int]]


def softmax(x: Any) -> Array:
    e = np.exp(np.asarray(x) - max(x))
    return e / e.sum()


def best(scores: dict, count: int) -> set:
    """The `count` tokens with the highest scores. The earlier token wins a tie."""
    return set(sorted(scores, key=lambda token: (-scores[token], token))[:count])


def group_of(q: Array, k: Array, head: int) -> range:
    """The query heads that share this key head."""
    size = len(q) // len(k)
    return range(head * size, (head + 1) * size)


def attention_row(q: Array, k: Array, query_head: int, token: int) -> Array:
    head = query_head // (len(q) // len(k))
    return softmax(k[head, : token + 1] @ q[query_head, token] / math.sqrt(q.shape[2]))


def pooled(scores: Any, kernel: int, pooling: str) -> Array:
    near = [scores[max(0, i - kernel // 2) : i + kernel // 2 + 1] for i in range(len(scores))]
    return np.array([max(some) if pooling == "max" else sum(some) / kernel for some in near])


def votes(q: Array, k: Array, start: int, head: int, s: MethodSettings) -> dict[int, float]:
    """SnapKV's score of each token of the span before the window."""
    end = k.shape[1] - s["window"]
    by_query_head = []
    for query_head in group_of(q, k, head):
        rows = [attention_row(q, k, query_head, t)[:end] for t in range(end, k.shape[1])]
        by_query_head.append(pooled(np.mean(rows, 0), s["kernel"], s["pooling"]))
    return dict(list(enumerate(np.mean(by_query_head, 0)))[start:])


def last(k: Array, count: int) -> set[int]:
    return set(range(k.shape[1] - count, k.shape[1]))


def streaming_llm(q: Array, k: Array, v: Array, start: int, s: MethodSettings, **_: Any) -> Kept:
    return [set(range(start, start + s["sinks"])) | last(k, s["budget"] - s["sinks"])] * len(k)


def snapkv(
    q: Array,
    k: Array,
    v: Array,
    start: int,
    s: MethodSettings,
    counts: list[int] | None = None,
    **_: Any,
) -> Kept:
    counts = counts or [s["budget"] - s["window"]] * len(k)
    return [best(votes(q, k, start, h, s), counts[h]) | last(k, s["window"]) for h in range(len(k))]


def adakv(q: Array, k: Array, v: Array, start: int, s: MethodSettings, **_: Any) -> Kept:
    assured = max(0, int(s["safeguard"] * s["budget"]) - s["window"])
    kept = snapkv(q, k, v, start, s, [assured] * len(k))
    others = {
        (head, token): score
        for head in range(len(k))
        for token, score in votes(q, k, start, head, s).items()
        if token not in kept[head]
    }
    for head, token in best(others, len(k) * s["budget"] - sum(map(len, kept))):
        kept[head].add(token)
    return kept


def headkv(
    q: Array,
    k: Array,
    v: Array,
    start: int,
    s: MethodSettings,
    index: int,
    head_scores: Array,
    **_: Any,
) -> Kept:
    each = s["budget"] - s["window"]
    pool = each / s["beta"] * len(head_scores) * len(k)
    shares = head_scores.reshape(-1, len(q) // len(k)).sum(1) / head_scores.sum()
    # Every head of every layer in turn takes what the rounded running total has grown by.
    totals = [0, *(round(total) for total in np.cumsum(each - each / s["beta"] + shares * pool))]
    counts = np.diff(totals).reshape(-1, len(k))[index]
    return snapkv(q, k, v, start, s, list(counts))


def pyramidkv(
    q: Array, k: Array, v: Array, start: int, s: MethodSettings, index: int, layers: int, **_: Any
) -> Kept:
    each = s["budget"] - s["window"]
    bottom = min(2 * each - each / s["beta"], k.shape[1] - start - s["window"])
    count = round(np.linspace(bottom, 2 * each - bottom, layers)[index])
    return snapkv(q, k, v, start, s, [count] * len(k))


def chunkkv(q: Array, k: Array, v: Array, start: int, s: MethodSettings, **_: Any) -> Kept:
    heads = [votes(q, k, start, head, s) for head in range(len(k))]
    tokens = list(heads[0])
    chunks = [tokens[i : i + s["chunk"]] for i in range(0, len(tokens), s["chunk"])]
    chunks.sort(key=lambda chunk: -np.mean([head[t] for head in heads for t in chunk]))
    in_order = [token for chunk in chunks for token in chunk]
    return [set(in_order[: s["budget"] - s["window"]]) | last(k, s["window"])] * len(k)


def knorm(q: Array, k: Array, v: Array, start: int, s: MethodSettings, **_: Any) -> Kept:
    span = range(start, k.shape[1])
    return [best({t: -np.linalg.norm(head[t]) for t in span}, s["budget"]) for head in k]


def tova(q: Array, k: Array, v: Array, start: int, s: MethodSettings, **_: Any) -> Kept:
    end = k.shape[1] - 1
    mean = np.mean([attention_row(q, k, head, end) for head in range(len(q))], 0)
    return [best({t: mean[t] for t in range(start, end)}, s["budget"] - 1) | {end}] * len(k)


def lagkv(q: Array, k: Array, v: Array, start: int, s: MethodSettings, **_: Any) -> Kept:
    lag, kept = s["lag"], []
    firsts = range(start + s["sinks"], k.shape[1] - 2 * lag + 1, lag)
    sure = {*range(start, firsts[0]), *range(firsts[-1] + lag, k.shape[1])}
    each, extra = divmod(s["budget"] - len(sure), len(firsts))
    for head in range(len(k)):
        kept.append(set(sure))
        for number, first in enumerate(firsts):
            scores = np.zeros(lag)
            for states in (k[head], v[head]):
                own, following = states[first : first + lag], states[first + lag : first + 2 * lag]
                scaled = (own - following.min(0)) / np.maximum(np.ptp(following, axis=0), 1e-12)
                scores = scores + softmax(scaled.std(1, ddof=1))
            kept[head] |= best(dict(enumerate(scores, first)), each + (number < extra))
    return kept


def rkv(q: Array, k: Array, v: Array, start: int, s: MethodSettings, **_: Any) -> Kept:
    end, kept = k.shape[1] - s["window"], []
    for head in range(len(k)):
        rows = []
        for token in range(end, k.shape[1]):
            logits = [k[head, start:end] @ q[one, token] for one in group_of(q, k, head)]
            rows.append(softmax(np.max(logits, 0) / math.sqrt(q.shape[2])))
        importance = pooled(np.mean(rows, 0), s["kernel"], s["pooling"])
        units = [key / np.linalg.norm(key) for key in k[head, start:]]
        cosines = np.array([[a @ b for b in units] for a in units])
        np.fill_diagonal(cosines, 0)
        for row in cosines:
            if alike := [token for token, cosine in enumerate(row) if cosine > s["threshold"]]:
                row[alike[-1]] = 0
        redundancy = softmax(cosines.mean(0))[: end - start]
        scores = s["importance"] * importance - (1 - s["importance"]) * redundancy
        chosen = best(dict(enumerate(scores, start)), s["budget"] - s["window"])
        kept.append(chosen | last(k, s["window"]))
    return kept


def rounded(numbers: Array, bits: int) -> Array:
    step = (numbers.max() - numbers.min()) / (2**bits - 1) or 1
    return np.round((numbers - numbers.min()) / step) * step + numbers.min()


def kivi(keys: Array, values: Array, s: MethodSettings) -> tuple[Array, Array]:
    """One head's cache, as KIVI's streaming algorithm leaves it after taking each token in turn."""
    keys, values = keys.copy(), values.copy()
    size, waiting = s["group_size"], []
    for token in range(len(keys)):
        waiting.append(token)
        if len(waiting) == s["residual"]:
            for first in waiting[::size]:
                for channel in range(keys.shape[1]):
                    group = np.s_[first : first + size, channel]
                    keys[group] = rounded(keys[group], s["bits"])
            waiting = []
        if token >= s["residual"]:
            for first in range(0, values.shape[1], size):
                run = values[token - s["residual"], first : first + size]
                run[:] = rounded(run, s["bits"])
    return keys, values


def kv_quant(keys: Array, values: Array, s: MethodSettings) -> tuple[Array, Array]:
    keys, values = keys.copy(), values.copy()
    for states in (keys, values):
        for run in states if s["axis"] == "token" else states.T:
            size = s["group_size"] or len(run)
            for first in range(0, len(run), size):
                run[first : first + size] = rounded(run[first : first + size], s["bits"])
    return keys, values
