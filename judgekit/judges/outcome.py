"""Say what a run of `judge` did or would do, as a table with notes."""

from dataclasses import replace
from itertools import chain, islice
from typing import Any

from judgekit.errors import plural
from judgekit.judges.cost import (
    BYTES_PER_TOKEN,
    DEFAULT_MAX_TOKENS,
    FRAMING_TOKENS,
    MOST_TOKENS,
    greatest_cost,
    likely_usage,
    own_token_limit,
)
from judgekit.judges.records import FAILURES
from judgekit.judges.rewriting import BYTES_PER_WORD, RewriteSet
from judgekit.judges.storage.requests import count_judgeable
from judgekit.judges.work import JudgeOptions, Work
from judgekit.report.wording import aligned, dollars, printable, wrapped
from judgekit.store import tuning
from judgekit.store.database import Database
from judgekit.store.items import scale_of

_ONLY_IF_ANY = (*FAILURES, "in_batches", "input_tokens", "output_tokens")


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


def _cell(name: str, value: Any) -> str:
    return dollars(value) if "cost" in name else value if isinstance(value, str) else f"{value:,}"


def forecast(works: list[Work], options: JudgeOptions) -> Judged:
    """The requests, tokens and cost that each judge's pending work is likely to take."""
    caveat = (
        "Nothing was sent. Tokens are estimated from the prompts' bytes, with 200 for a reply. "
        "A model that thinks first writes more, and a cached rubric costs less. For a judge with "
        "no max_tokens, the cost at most assumes 4,096 or twice its longest reply so far, and only "
        "--max-cost sets a firm limit."
    )
    rewriters = [work for work in works if isinstance(work.verdicts, RewriteSet)]
    longest_rewrite = max(map(_most_reply_tokens, rewriters), default=0)
    rows = [_forecast_row(work, options, longest_rewrite) for work in works]
    return Judged(judges=rows, notes=[*_notes(works, options), caveat])


def outcome(works: list[Work], options: JudgeOptions) -> Judged:
    """What each judge did in a run that has ended, and what the user can do next."""
    rows = [_outcome_row(work, options) for work in works]
    return Judged(judges=rows, notes=_notes(works, options) + _advice(works))


def _most_reply_tokens(work: Work) -> int:
    assumed = max(DEFAULT_MAX_TOKENS, 2 * work.meter.longest_reply)
    return own_token_limit(work.verdicts.judge) or assumed


def _forecast_row(work: Work, options: JudgeOptions, longest_rewrite: int) -> dict[str, Any]:
    requests = input_tokens = output_tokens = 0
    cost = greatest = 0.0
    reply_tokens = _most_reply_tokens(work)
    # Each prompt's size, and the tokens that a rewrite which is not yet written could add to it.
    known = ((request.size, 0) for request in work.pending)
    awaited = ((size, longest_rewrite) for size in work.awaited)
    for size, more in islice(chain(known, awaited), options.limit):
        usage = likely_usage(size)
        if isinstance(work.verdicts, RewriteSet):
            rewrite_tokens = round(work.verdicts.words * BYTES_PER_WORD / BYTES_PER_TOKEN)
            usage = usage._replace(output=rewrite_tokens)
        requests += 1
        input_tokens, output_tokens = input_tokens + usage.input, output_tokens + usage.output
        if work.price:
            cost += work.price(usage)
            greatest += greatest_cost(work.price, size + more + FRAMING_TOKENS, reply_tokens)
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


def _outcome_row(work: Work, options: JudgeOptions) -> dict[str, Any]:
    unsent = replace(options, retry_failed=False, limit=None).pending(work.db, work.verdicts)
    failures = {kind: work.outcomes[kind] for kind in FAILURES}
    return {
        "judge": work.name,
        "verdicts": work.outcomes["ok"],
        **failures,
        "in_batches": work.in_batches,
        "left": len(unsent),
        "stopped": work.stopped,
        "input_tokens": work.input_tokens,
        "output_tokens": work.output_tokens,
        "cost": work.cost if work.price else None,
    }


def _notes(works: list[Work], options: JudgeOptions) -> list[str]:
    """The remarks that a forecast and a real run have in common."""
    notes = [_pilot_note(works[0].db)] if options.labelled else []
    if works[0].verdicts.scale.is_pairwise:
        notes.append("Each pair is judged in both orders, so it counts twice here.")
    for work in works:
        verdicts = work.verdicts
        if work.read_again:
            notes.append(f"Stored replies of {work.name} read again, free: {work.read_again:,}.")
        if work.remedy and not work.stopped:
            notes.append(f"No reply of {work.name} gave {work.product}. {work.remedy}")
        if isinstance(verdicts, RewriteSet):
            notes.append(
                f"The row {work.name} counts rewrites, of about {verdicts.words:,} words each."
            )
            if work.in_batches:
                notes.append("Once its batches have ended, --probes has the rewrites judged.")
        if work.name != verdicts.judge.name and len(work.pending):
            notes.append(
                f"The study has other verdicts of {verdicts.judge.name}. They stay, and those "
                f"under its present settings go by the name {work.name}."
            )
        if work.meter.ignores_bounds and work.out_of_budget:
            notes.append(
                f"The server of {work.name} wrote more tokens than it was allowed, so each of its "
                f"requests needed room under the limit for a reply of {MOST_TOKENS:,} tokens."
            )
        _, lacking = count_judgeable(work.db, verdicts.needs_context)
        if lacking:
            outputs = plural(lacking, "pair" if verdicts.scale.is_pairwise else "output")
            notes.append(f"Not judged, for want of {verdicts.needs}: {outputs}.")
    return list(dict.fromkeys(notes))


def _pilot_note(db: Database) -> str:
    labelled, tune = tuning.counts(db)
    if tune:
        step = "compare A B" if scale_of(db).is_binary else "show ID"
        return f"This was a trial on the {tune:,} tune labels. Next: judgekit {step}"
    return (
        f"This was a trial on all {labelled:,} labelled outputs. Before you change a judge for "
        "what they show, set some apart with `judgekit label split`, or the audit will flatter it."
    )


def _advice(works: list[Work]) -> list[str]:
    advice = []
    if any(work.out_of_budget for work in works):
        advice.append(
            "The limit on cost was reached: what is left of it would not cover another request. "
            "Run this again to go on, with a higher limit if nothing was sent."
        )
    if (unaccounted := works[0].budget.unaccounted) > 0:
        advice.append(
            "Some replies were lost or came with no count of tokens. They may have cost up to "
            f"{dollars(unaccounted)} more, which counted against the limit."
        )
    if any(work.in_batches for work in works):
        advice.append(
            "Batches take up to a day. `judgekit judge --collect` fetches those that have ended."
        )
    if any(work.waits_for_room for work in works):
        advice.append(
            "The provider's queue has no room for all requests. --batch submits more when a batch "
            "has ended, and with --wait it goes on until all are done."
        )
    if any(work.outcomes.total() > work.outcomes["ok"] for work in works):
        advice.append(
            "Failed replies are stored, and give no verdict. --retry-failed sends them again."
        )
    return advice
