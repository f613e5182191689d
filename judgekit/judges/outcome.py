"""What a run of `judge` did, or would do."""

from typing import Any

from judgekit.judges.prices import (
    DEFAULT_MAX_TOKENS,
    FRAMING_TOKENS,
    greatest_cost,
    likely_usage,
    own_token_limit,
)
from judgekit.judges.records import FAILURES
from judgekit.judges.work import Work
from judgekit.report.render.terminal import aligned, wrapped
from judgekit.report.wording import dollars, printable


class Judged(dict[str, Any]):
    """Plain values, as `judgekit judge --json` prints them, that show themselves as a table."""

    def __repr__(self) -> str:
        rows = self["judges"]
        hidden = ["stopped"] + [
            name for name in _ONLY_IF_ANY if not any(row.get(name) for row in rows)
        ]
        columns = [name for name in rows[0] if name not in hidden]
        table = [[name.replace("_", " ") for name in columns]]
        table += [[_cell(name, row[name]) for name in columns] for row in rows]
        return printable("\n\n".join([aligned(table), *map(wrapped, self["notes"])]))


_ONLY_IF_ANY = (*FAILURES, "in_batches", "input_tokens", "output_tokens")


def _cell(name: str, value: Any) -> str:
    return dollars(value) if "cost" in name else value if isinstance(value, str) else f"{value:,}"


def forecast(work: Work) -> dict[str, Any]:
    requests = input_tokens = output_tokens = 0
    cost = greatest = 0.0
    assumed = max(DEFAULT_MAX_TOKENS, 2 * work.meter.longest_reply)
    reply_tokens = own_token_limit(work.verdicts.judge) or assumed
    for request in work.pending:
        usage = likely_usage(request.size)
        requests += 1
        input_tokens, output_tokens = input_tokens + usage.input, output_tokens + usage.output
        if work.price:
            cost += work.price(usage)
            greatest += greatest_cost(work.price, request.size + FRAMING_TOKENS, reply_tokens)
    is_known = work.price or not requests
    return {
        "judge": work.name,
        "requests": requests,
        "stopped": None,
        "input_tokens": input_tokens,
        "output_tokens": output_tokens,
        "cost": cost if is_known else None,
        "cost_at_most": greatest if is_known else None,
    }


def outcome(work: Work, waiting: int, in_batches: int) -> dict[str, Any]:
    failures = {kind: work.outcomes[kind] for kind in FAILURES}
    return {
        "judge": work.name,
        "verdicts": work.outcomes["ok"],
        **failures,
        "in_batches": in_batches,
        "left": waiting,
        "stopped": work.stopped,
        "input_tokens": work.input_tokens,
        "output_tokens": work.output_tokens,
        "cost": work.cost if work.price else None,
    }
