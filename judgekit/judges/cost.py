"""Price requests, and keep a run within its limit on cost.

Prices come from the user, or else from those that genai-prices ships.

Before a request is sent, the most that it could cost is held against the limit: one token for each
byte of its prompt, and a reply as long as the token limit that it carries, which is its *bound*.
When the reply comes, its real cost takes the place of what was held. The bound is no setting of the
judge, so a reply that it cuts off is not a result, and its request is sent again with more room.
"""

import math
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from judgekit.config.judges import HOSTED, JudgeConfig
from judgekit.judges.records import Case, JudgeReply, Usage

BYTES_PER_TOKEN = 3.5
TYPICAL_REPLY_TOKENS = 200
DEFAULT_MAX_TOKENS = 4096  # Anthropic needs a limit. For other servers a forecast assumes it.
FRAMING_TOKENS = 500  # What a server may add for the schema and the chat template.
LIMIT_NAMES = ("max_tokens", "max_completion_tokens")
_CACHE_WRITE_SURCHARGE = 0.25

# The prefixes by which proxies name a seller, and the models that nobody can run at home.
_SELLER = re.compile(r"(?:openrouter|azure|bedrock|vertex|groq|together|fireworks|deepinfra)\w*/")
_ONLY_SOLD = re.compile(r"(?:^|[/:.])(?:claude|gemini|grok|chatgpt|gpt-?[3-9](?!all)|o[1-9]\b)")
# Ollama's tags, kinds of weights, and the prefixes by which proxies name a local server.
_RUN_AT_HOME = re.compile(
    r":(?:latest|[\d.x]+[bm]\b)|gguf|awq|gptq|distill|^(?:ollama|hosted_vllm|lm_studio)\w*/"
)

Price = Callable[[Usage], float]


def size_of(case: Case) -> int:
    """The size of a prompt in bytes."""
    return len(case.system.encode()) + len(case.user.encode())


def likely_usage(size: int) -> Usage:
    """The tokens that a prompt of `size` bytes and its reply are likely to take."""
    return Usage(round(size / BYTES_PER_TOKEN), TYPICAL_REPLY_TOKENS)


def own_token_limit(judge: JudgeConfig) -> int | None:
    """The limit on a reply that the judge's requests carry in a run with no limit on cost."""
    for name in LIMIT_NAMES:
        if isinstance(limit := judge.extra_body.get(name), int) and limit > 0:
            return limit
    return judge.max_tokens or (DEFAULT_MAX_TOKENS if judge.provider == "anthropic" else None)


def greatest_cost(price: Price, prompt_tokens: int, reply_tokens: int) -> float:
    """The most that so many tokens can cost, which may be when all are written to the cache."""
    plain = Usage(prompt_tokens, reply_tokens)
    return max(price(plain), price(plain._replace(cache_write=prompt_tokens)))


def free(usage: Usage) -> float:
    """The price of a judge that runs on this machine."""
    return 0.0


def price_of(judge: JudgeConfig, batch: bool) -> Price | None:
    """The function from a request's tokens to its dollars, or None if the price is unknown."""
    if judge.provider not in HOSTED:
        return free
    if judge.input_price is not None and judge.output_price is not None:
        share = 0.5 if batch else 1
        return _per_million(share * judge.input_price, share * judge.output_price)
    name = judge.model.lower()
    is_local = is_on_this_machine(judge.base_url) and not _SELLER.match(name)
    if is_local and _RUN_AT_HOME.search(name):
        return free
    context = {"processing": "batch"} if batch else {}
    if not batch and isinstance(tier := judge.extra_body.get("service_tier"), str):
        context["service_tier"] = tier
    for model, seller in _listings(judge):
        if price := _listed(model, seller | {"price_context": context or None}):
            return price
    return free if is_local and not _ONLY_SOLD.search(name) else None


def _listings(judge: JudgeConfig) -> Iterator[tuple[str, dict[str, Any]]]:
    """The names and sellers under which the model may be listed, the likeliest first.

    A server that genai-prices does not know may be a proxy for any seller. Proxies put the seller
    before the name, as in `openrouter/anthropic/claude-haiku-4.5` or `openai:gpt-4o`.
    """
    if judge.base_url:
        yield judge.model, {"provider_api_url": judge.base_url}
    yield judge.model, {"provider_id": judge.provider}
    if not judge.base_url:
        return
    name = judge.model
    while name:
        prefix, *rest = re.split("[/:]", name, maxsplit=1)
        shorter = "".join(rest)
        if shorter:
            yield shorter, {"provider_id": prefix}
        yield name, {}  # genai-prices then finds the maker from the name.
        name = shorter
    if "claude" in judge.model:  # Bedrock's names, such as `us.anthropic.claude-haiku-4-5-v1:0`.
        yield judge.model[judge.model.index("claude") :], {}


def is_on_this_machine(url: str | None) -> bool:
    """Whether the address is a loopback one."""
    host = urlsplit(url or "").hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _per_million(input_price: float, output_price: float) -> Price:
    def price(usage: Usage) -> float:
        prompt = usage.input + _CACHE_WRITE_SURCHARGE * min(usage.cache_write, usage.input)
        return (prompt * input_price + usage.output * output_price) / 1e6

    return price


def _listed(model: str, options: dict[str, Any]) -> Price | None:
    """The price that genai-prices lists for a model, if it lists one."""
    import genai_prices

    def price(usage: Usage) -> float:
        # A compatible server's counts need not add up.
        read = min(usage.cache_read, usage.input)
        counted = genai_prices.Usage(
            input_tokens=usage.input,
            output_tokens=usage.output,
            cache_read_tokens=read,
            cache_write_tokens=min(usage.cache_write, usage.input - read),
        )
        return float(genai_prices.calc_price(counted, model, **options).total_price)

    try:
        price(Usage(1, 1))
    except LookupError:
        return None
    return price


MOST_TOKENS = 131_072  # Hosted models write no more than about this in one reply.
GENEROUS_TOKENS = 32_768  # Room for a long thought, while a judge's habits are unknown.
_MOST_FOR_A_BATCH = 16_384  # A batch fails as a whole on a bound above its model's own.
_REPLIES_TO_LEARN_FROM = 50
_HEADROOM = 4  # A bound is so many times the reply that it is to make room for.


class Hold(NamedTuple):
    """The money that is set aside for one request."""

    dollars: float = 0.0
    bound: int | None = None
    greatest: float = 0.0  # Its greatest cost if the server keeps the bound. At most `dollars`.


@dataclass
class CostLimit:
    """The dollars of one run, which all of its judges share."""

    limit: float | None
    spent: float = 0.0
    unaccounted: float = 0.0  # The most that replies may have cost that were lost or not counted.
    _held: float = 0.0
    _holders: int = 0

    @property
    def room(self) -> float:
        """The dollars that are neither spent nor held."""
        limit = math.inf if self.limit is None else self.limit
        return limit - self.spent - self.unaccounted - self._held

    @property
    def is_idle(self) -> bool:
        """Whether nothing is held, in which case waiting would free no money."""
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
    budget: CostLimit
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

    def charge(self, reply: JudgeReply, cost: float, size: int, hold: Hold) -> None:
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
        """The bound that the request would get if money were no object."""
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
        """The greatest cost of a prompt of `size` bytes under a bound."""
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


def deferred_if_cut(reply: JudgeReply, bound: int | None, judge: JudgeConfig) -> JudgeReply:
    """The reply, marked `deferred` if it was our bound that cut it off, and no other limit."""
    if reply.outcome != "truncated" or not bound:
        return reply
    if bound >= (own_token_limit(judge) or MOST_TOKENS) or 0 < reply.usage.output < 0.9 * bound:
        return reply
    usage = reply.usage._replace(output=reply.usage.output or bound)
    return reply._replace(outcome="deferred", usage=usage)
