"""Keep a run within its limit on cost.

Before a request is sent, the most that it could cost is held against the limit: one token for each
byte of its prompt, and a reply as long as the token limit that it carries, which is its *bound*.
When the reply comes, its real cost takes the place of what was held. The bound is no setting of the
judge, so a reply that it cuts off is not a result, and its request is sent again with more room.
"""

import math
from bisect import bisect_right
from dataclasses import dataclass
from typing import NamedTuple

from judgekit.config.judges import JudgeConfig
from judgekit.judges.prices import (
    DEFAULT_MAX_TOKENS,
    FRAMING_TOKENS,
    TYPICAL_REPLY_TOKENS,
    Price,
    greatest_cost,
    own_token_limit,
)
from judgekit.judges.records import Reply, Usage

MOST_TOKENS = 131_072  # Hosted models write no more than about this in one reply.
GENEROUS_TOKENS = 32_768  # Room for a long thought, while a judge's habits are unknown.
_MOST_FOR_A_BATCH = 16_384  # A batch fails as a whole on a bound above its model's own.
_REPLIES_TO_LEARN_FROM = 50
_HEADROOM = 4  # A bound is so many times the reply that it is to make room for.


class Hold(NamedTuple):
    """What is set aside for one request."""

    dollars: float = 0.0
    bound: int | None = None
    greatest: float = 0.0  # Its greatest cost if the server keeps the bound. At most `dollars`.


@dataclass
class Budget:
    """The dollars of one run, which all of its judges share."""

    limit: float | None
    spent: float = 0.0
    unaccounted: float = 0.0  # The most that replies may have cost that were lost or not counted.
    _held: float = 0.0
    _holders: int = 0

    @property
    def room(self) -> float:
        limit = math.inf if self.limit is None else self.limit
        return limit - self.spent - self.unaccounted - self._held

    @property
    def is_idle(self) -> bool:
        """With nothing held, waiting would free no money."""
        return not self._holders

    def hold(self, dollars: float) -> None:
        self._held += dollars
        self._holders += bool(dollars)

    def release(self, dollars: float) -> None:
        self._holders -= bool(dollars)
        self._held = self._held - dollars if self._holders else 0.0  # Without rounding errors.


@dataclass
class Meter:
    """Chooses the bound of each of one judge's requests, and holds its greatest cost."""

    judge: JudgeConfig
    price: Price | None
    budget: Budget
    longest_stored: int = 0  # The longest reply of earlier runs, in tokens.
    ignores_bounds: bool = False
    _longest: int = 0  # The longest of this run that our bound did not cut.
    _replies: int = 0
    _framing: int = FRAMING_TOKENS
    _counts_tokens: bool = True

    @property
    def longest_reply(self) -> int:
        return max(self.longest_stored, self._longest)

    def hold(self, size: int, cut_at: int, batch: bool) -> Hold | None:
        """Set aside the money for a request, or return None if the limit has no room for it now.

        Args:
            size: Of the prompt, in bytes.
            cut_at: The tokens after which a bound of ours cut off its earlier replies, or 0.
            batch: Whether it goes into a batch.
        """
        if self.budget.limit is None:
            return Hold()
        if self.price is None:
            return None
        bound = self._wanted_bound(cut_at, batch) if self.price(Usage(0, 1)) else None
        greatest = self._cost(size, bound or 0)
        # Other servers than the providers' own may ignore a bound. A margin for that makes fewer
        # requests overlap, and takes no money from the last ones, which go alone.
        has_margin = bound and self.judge.base_url and not batch
        dollars = max(greatest, self._cost(size, GENEROUS_TOKENS)) if has_margin else greatest
        if dollars and dollars > self.budget.room:
            if not (bound and self.budget.is_idle):
                return None
            least = min(bound, max(TYPICAL_REPLY_TOKENS, self._longest, 2 * cut_at))
            bound = self._affordable(size, bound)
            if bound < least:  # The reply would probably be paid for and cut off.
                return None
            dollars, greatest = self.budget.room, self._cost(size, bound)
        self.budget.hold(dollars)
        return Hold(dollars, bound, greatest)

    def charge(self, reply: Reply, cost: float, size: int, hold: Hold) -> None:
        """Count a reply against the limit, and learn from its length."""
        self.budget.spent += cost
        usage = reply.usage
        if reply.outcome not in ("error", "too_long") or any(usage):
            self._counts_tokens = bool(usage.input and usage.output)
            if not self._counts_tokens:
                self.budget.unaccounted += max(hold.greatest - cost, 0)
        self._framing = max(self._framing, usage.input - size)
        # Some servers count a few closing tokens beyond the bound.
        self.ignores_bounds |= bool(hold.bound and usage.output > hold.bound + 16)
        if reply.outcome != "deferred" and usage.output:
            self._longest = max(self._longest, usage.output)
            self._replies += 1

    def _wanted_bound(self, cut_at: int, batch: bool) -> int:
        if own := own_token_limit(self.judge):
            return own
        longest = self.longest_reply
        roomy = max(DEFAULT_MAX_TOKENS, _HEADROOM * longest)
        if batch:
            usual = max(min(roomy, _MOST_FOR_A_BATCH), longest)
        elif self._replies >= _REPLIES_TO_LEARN_FROM or not self._counts_tokens:
            usual = roomy
        else:
            usual = max(GENEROUS_TOKENS, 2 * longest)
        return min(max(usual, _HEADROOM * cut_at), MOST_TOKENS)

    def _cost(self, size: int, bound: int) -> float:
        assert self.price
        if self.ignores_bounds:
            bound = max(bound, MOST_TOKENS, self.longest_reply)
        choices = self.judge.extra_body.get("n")
        tokens = bound * choices if isinstance(choices, int) else bound
        return greatest_cost(self.price, size + self._framing, tokens)

    def _affordable(self, size: int, most: int) -> int:
        """The largest bound that the money left would pay for. Prices rise in tiers."""
        bounds = range(1, most + 1)
        return bisect_right(bounds, self.budget.room, key=lambda bound: self._cost(size, bound))


def deferred_if_cut(reply: Reply, bound: int | None, judge: JudgeConfig) -> Reply:
    """The reply, marked `deferred` if it was our bound that cut it off, and no other limit."""
    if reply.outcome != "truncated" or not bound:
        return reply
    if bound >= (own_token_limit(judge) or MOST_TOKENS) or 0 < reply.usage.output < 0.9 * bound:
        return reply
    usage = reply.usage._replace(output=reply.usage.output or bound)
    return reply._replace(outcome="deferred", usage=usage)
