"""One judge's share of a run: what it has to send, what that costs, and how it went."""

import math
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from judgekit.errors import quoted
from judgekit.judges.prices import Price, greatest_usage, likely_usage
from judgekit.judges.records import Reply
from judgekit.progress import Advance
from judgekit.report.wording import printable
from judgekit.store.database import Database, transaction
from judgekit.store.requests import Pending, Request, store_replies
from judgekit.study.judge.sets import VerdictSet

# One failed item never stops a judge. This many errors with nothing else between them do.
MOST_ERRORS_IN_A_ROW = 50
# So do this many replies that are paid for and cannot be read, before any that can.
MOST_UNREADABLE = 16


@dataclass
class Budget:
    """A request is sent only if the limit would hold even at its greatest cost."""

    limit: float | None
    committed: float = 0.0  # Spent, or held for requests that are on their way.

    def hold(self, dollars: float) -> bool:
        if dollars and self.limit is not None and self.committed + dollars > self.limit:
            return False
        self.committed += dollars
        return True


@dataclass
class Work:
    db: Database
    verdicts: VerdictSet
    name: str
    price: Price | None
    budget: Budget
    pending: Pending
    advance: Advance = lambda units, remark: None
    outcomes: Counter[str] = field(default_factory=Counter)
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0
    stopped: str | None = None
    out_of_budget: bool = False
    longest_reply: int = 0  # In tokens, also from earlier runs.
    read_again: int = 0
    held_for_batches: float = 0.0
    waits_for_room: bool = False  # The provider's queue of batches is full.
    _errors_in_a_row: int = 0
    _unparsed: str = ""

    def greatest_cost(self, request: Request) -> float:
        if self.budget.limit is None:
            return 0.0
        if self.price is None:
            return math.inf
        return self.price(greatest_usage(self.verdicts.judge, request.size, self.longest_reply))

    def refusal_of_length(self, request: Request) -> Reply | None:
        """For a judge whose tokenizer we do not have."""
        limit, tokens = self.verdicts.judge.max_input_tokens, likely_usage(request.size).input
        if limit is None or tokens <= limit:
            return None
        return Reply("too_long", f"Not sent: about {tokens:,} tokens, and the limit is {limit:,}.")

    def cost_of(self, reply: Reply, size: int, price: Price | None) -> float | None:
        """A server that counts no tokens is charged at the estimate."""
        was_answered = reply.outcome not in ("error", "too_long")
        usage = likely_usage(size) if was_answered and not any(reply.usage) else reply.usage
        return price(usage) if price else None

    def record(self, replies: Sequence[tuple[Request, Reply]]) -> None:
        priced = [(r.key, reply, self.cost_of(reply, r.size, self.price)) for r, reply in replies]
        with transaction(self.db, write=True):
            store_replies(self.db, priced)
        for _, reply, cost in priced:
            self.count(reply, cost)
            self.budget.committed += cost or 0
            self._errors_in_a_row = self._errors_in_a_row + 1 if reply.outcome == "error" else 0
            if self._errors_in_a_row >= MOST_ERRORS_IN_A_ROW:
                last = " ".join(reply.raw.split())[:300]
                self.stop(f"{MOST_ERRORS_IN_A_ROW} requests in a row failed. The last: {last}")
        if (
            self.outcomes["truncated"] + self.outcomes["unparsed"] >= MOST_UNREADABLE
            and self.remedy
        ):
            self.stop(f"none of its replies gave a verdict. {self.remedy}")
        failed = self.outcomes.total() - self.outcomes["ok"]
        spent = f"${self.cost:,.2f}" if self.cost else ""
        remarks = [spent, f"{failed:,} failed" if failed else ""]
        self.advance(len(replies), ", ".join(filter(None, remarks)))

    @property
    def remedy(self) -> str | None:
        """The setting to change, if replies have come and none could be read."""
        judge, outcomes = self.verdicts.judge, self.outcomes
        if outcomes["ok"] or not (outcomes["truncated"] or outcomes["unparsed"]):
            return None
        if outcomes["truncated"] >= outcomes["unparsed"]:
            return (
                f"They were cut off, at up to {self.longest_reply:,} tokens with any thinking. "
                "Raise max_tokens or lower effort, and run this with --retry-failed."
            )
        see = f"`judgekit show ID` prints them, and one ended: {quoted(self._unparsed[-80:])}"
        if judge.prompt:
            return f"Change valid_words and invalid_words, or pattern, which costs nothing. {see}"
        return (
            "They are not the JSON that was asked for. Use a server with structured output, or "
            f"give the judge a prompt with valid_words and invalid_words. {see}"
        )

    def count(self, reply: Reply, cost: float | None) -> None:
        self.outcomes[reply.outcome] += 1
        self.input_tokens += reply.usage.input
        self.output_tokens += reply.usage.output
        self.cost += cost or 0
        self.longest_reply = max(self.longest_reply, reply.usage.output)
        if reply.outcome == "unparsed":
            self._unparsed = reply.raw

    def stop(self, reason: object) -> None:
        if not self.stopped:
            self.stopped = printable(str(reason))
            # Not a Python warning, which a filter could hide, or raise and so stop the others.
            print(f"The judge {self.name} stopped: {self.stopped}", file=sys.stderr)
