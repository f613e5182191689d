"""One judge's share of a run: what it has to send, what that costs, and how it went."""

import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from numbers import Integral, Real

from judgekit.config.judges import REWRITER
from judgekit.errors import check_range, quoted
from judgekit.judges.cost import CostLimit, Hold, Meter, Price, free, likely_usage, price_of
from judgekit.judges.function import Function
from judgekit.judges.records import JudgeReply, JudgeStoppedError
from judgekit.judges.sets import VerdictSet
from judgekit.judges.storage.requests import Pending, Request, open_batches, store_replies
from judgekit.progress import Advance
from judgekit.report.wording import printable
from judgekit.store.database import Database, transaction

# One failed item never stops a judge. This many errors with nothing else between them do.
MOST_ERRORS_IN_A_ROW = 50
# So do this many replies that are paid for and cannot be read, before any that can.
MOST_UNREADABLE = 16


@dataclass(frozen=True)
class JudgeOptions:
    """The options of one run. `Study.judge` describes them."""

    limit: int | None = None
    max_cost: float | None = None
    retry_failed: bool = False
    probes: int = 0
    batch: bool = False
    wait: bool = False
    functions: Mapping[str, Function] = field(default_factory=dict)
    labelled: bool = False

    def __post_init__(self) -> None:
        check_range("max_cost", self.max_cost or 0, Real, 0, 10**9)
        check_range("probes", self.probes, Integral, 0, 10**9)

    def pending(self, db: Database, verdicts: VerdictSet) -> Pending:
        """The requests of a set that a run with these options would send now."""
        return Pending(db, verdicts.key, self.retry_failed, self.limit, self.labelled)


@dataclass
class Work:
    """One judge's pending requests and running totals.

    Attributes:
        db: The study's file.
        verdicts: The set that the replies go into.
        name: That set's name.
        meter: Holds and charges the judge's requests against the limit on cost.
        pending: The requests to send.
        advance: Moves the progress bar.
        outcomes: How many replies had each outcome, without the deferred ones.
        stopped: Why the judge stopped, if it did.
        out_of_budget: Whether the limit had no room for the last request that was tried.
        read_again: How many stored replies were read again while planning.
        awaited: The likely sizes of the requests that wait for the rewriter.
    """

    db: Database
    verdicts: VerdictSet
    name: str
    meter: Meter
    pending: Pending
    advance: Advance = lambda units, remark: None
    outcomes: Counter[str] = field(default_factory=Counter)
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0
    stopped: str | None = None
    out_of_budget: bool = False
    read_again: int = 0
    awaited: list[int] = field(default_factory=list)
    deferred: int = 0  # Replies that were paid for and must be asked for again.
    # What this run holds for each request in its batches, with the size of the prompt.
    batched: dict[str, tuple[Hold, int]] = field(default_factory=dict)
    waits_for_room: bool = False  # The provider's queue of batches is full.
    _errors_in_a_row: int = 0
    _unparsed: str = ""
    _served: set[str | None] = field(default_factory=set)

    @property
    def price(self) -> Price | None:
        return self.meter.price

    @property
    def budget(self) -> CostLimit:
        return self.meter.budget

    @property
    def in_batches(self) -> int:
        """How many requests were submitted in the judge's batches that are still open."""
        return sum(batch.size for batch in open_batches(self.db, self.verdicts.judge.name))

    def hold(self, request: Request, batch: bool = False) -> Hold | None:
        """Set aside the most that the request could cost, if the limit has room for that."""
        hold = self.meter.hold(request.size, request.cut_at, batch)
        self.out_of_budget = hold is None
        return hold

    def refusal_of_length(self, request: Request) -> JudgeReply | None:
        """The reply `too_long`, if the prompt's estimated tokens exceed `max_input_tokens`."""
        limit, tokens = self.verdicts.judge.max_input_tokens, likely_usage(request.size).input
        if limit is None or tokens <= limit:
            return None
        return JudgeReply(
            "too_long", f"Not sent: about {tokens:,} tokens, and the limit is {limit:,}."
        )

    def cost_of(self, reply: JudgeReply, size: int) -> float | None:
        """A reply's dollars, if the price is known. Tokens that were not counted are estimated."""
        judge = self.verdicts.judge
        if self.price is free and judge.base_url and reply.model not in self._served:
            # A proxy on this machine may serve a paid model under an alias.
            self._served.add(reply.model)
            served = judge.model_copy(update={"model": reply.model or judge.model})
            self.meter.price = price_of(served, batch=False)
            if self.price is None and self.budget.limit is not None:
                self.stop(
                    f"its server answers with {quoted(reply.model)}, whose price is unknown. "
                    "Give the judge input_price and output_price in study.toml."
                )
        was_answered = reply.outcome not in ("error", "too_long")
        usage = likely_usage(size) if was_answered and not any(reply.usage) else reply.usage
        return self.price(usage) if self.price else None

    def record(
        self,
        replies: Sequence[tuple[Request, JudgeReply]],
        holds: Mapping[Request, Hold] | None = None,
    ) -> None:
        """Store replies, and charge them to the run. `holds` has what was set aside for them."""
        priced = [(r.key, reply, self.cost_of(reply, r.size)) for r, reply in replies]
        with transaction(self.db, write=True):
            store_replies(self.db, priced)
        for (request, _), (_, reply, cost) in zip(replies, priced, strict=True):
            self.count(reply, cost)
            self.meter.charge(reply, cost or 0, request.size, (holds or {}).get(request, Hold()))
            self._errors_in_a_row = self._errors_in_a_row + 1 if reply.outcome == "error" else 0
            if self._errors_in_a_row >= MOST_ERRORS_IN_A_ROW:
                last = " ".join(reply.raw.split())[:300]
                self.stop(f"{MOST_ERRORS_IN_A_ROW} requests in a row failed. The last: {last}")
        if (
            self.outcomes["truncated"] + self.outcomes["unparsed"] >= MOST_UNREADABLE
            and self.remedy
        ):
            self.stop(f"none of its replies gave {self.product}. {self.remedy}")
        failed = self.outcomes.total() - self.outcomes["ok"]
        spent = f"${self.cost:,.2f}" if self.cost else ""
        remarks = [spent, f"{failed:,} failed" if failed else ""]
        finished = sum(reply.outcome != "deferred" for _, reply in replies)
        self.advance(finished, ", ".join(filter(None, remarks)))

    @property
    def product(self) -> str:
        """What a reply is meant to give, in words."""
        return "a rewrite" if self.name == REWRITER else "a verdict"

    @property
    def remedy(self) -> str | None:
        """The setting to change, if replies have come and none could be read."""
        judge, outcomes = self.verdicts.judge, self.outcomes
        if outcomes["ok"] or not (outcomes["truncated"] or outcomes["unparsed"]):
            return None
        if outcomes["truncated"] >= outcomes["unparsed"]:
            return (
                f"They were cut off, at up to {self.meter.longest_reply:,} tokens with any "
                "thinking. Raise max_tokens or lower effort, and run this with --retry-failed."
            )
        if self.name == REWRITER:
            return "They held no text, or only a thought. Give [rewriter] another model."
        see = f"`judgekit show ID` prints them, and one ended: {quoted(self._unparsed[-80:])}"
        if not self.verdicts.scale.is_binary:
            return (
                f"They give no rating on the scale {self.verdicts.scale.name} that could be read. "
                f"A judge with a prompt of its own can have a pattern, which costs nothing. {see}"
            )
        if judge.prompt:
            return f"Change valid_words and invalid_words, or pattern, which costs nothing. {see}"
        return (
            "They are not the JSON that was asked for. Use a server with structured output, or "
            f"give the judge a prompt with valid_words and invalid_words. {see}"
        )

    def count(self, reply: JudgeReply, cost: float | None) -> None:
        """Add a reply to the totals."""
        if reply.outcome == "deferred":
            self.deferred += 1
        else:
            self.outcomes[reply.outcome] += 1
        self.input_tokens += reply.usage.input
        self.output_tokens += reply.usage.output
        self.cost += cost or 0
        if reply.outcome == "unparsed":
            self._unparsed = reply.raw

    def stop(self, reason: object) -> None:
        """Stop this judge and say why, unless it has stopped already."""
        if not self.stopped:
            self.stopped = printable(str(reason))
            # Not a Python warning, which a filter could hide, or raise and so stop the others.
            print(f"The judge {self.name} stopped: {self.stopped}", file=sys.stderr)

    @contextmanager
    def stopping(self) -> Iterator[None]:
        """Let a `JudgeStoppedError` stop this judge, while the others go on."""
        try:
            yield
        except JudgeStoppedError as error:
            self.stop(error)
