"""Tokens and dollars, from the prices that genai-prices ships or that the user gives."""

from collections.abc import Callable
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from judgekit.config.judges import HOSTED, JudgeConfig
from judgekit.judges.records import Case, Usage

BYTES_PER_TOKEN = 3.5
TYPICAL_REPLY_TOKENS = 200
DEFAULT_MAX_TOKENS = 4096  # Anthropic needs a limit. For other servers it is only assumed.
_FRAMING_TOKENS = 500  # What a server may add for the schema and the chat template.

Price = Callable[[Usage], float]


def size_of(case: Case) -> int:
    return len(case.system.encode()) + len(case.user.encode())


def likely_usage(size: int) -> Usage:
    return Usage(round(size / BYTES_PER_TOKEN), TYPICAL_REPLY_TOKENS)


def greatest_usage(judge: JudgeConfig, size: int, longest_reply: int) -> Usage:
    """No token is shorter than a byte. A server may think beyond the limit, or have none."""
    limit = judge.max_tokens or DEFAULT_MAX_TOKENS
    is_kept = judge.max_tokens is not None and longest_reply <= limit
    return Usage(size + _FRAMING_TOKENS, limit if is_kept else max(limit, 2 * longest_reply))


def price_of(judge: JudgeConfig, batch: bool) -> Price | None:
    """None when the price is unknown."""
    if judge.provider not in HOSTED:
        return _per_million(0, 0)
    if judge.input_price is not None and judge.output_price is not None:
        share = 0.5 if batch else 1
        return _per_million(share * judge.input_price, share * judge.output_price)
    # A server that genai-prices does not know may be a proxy for the provider's own model.
    for seller in ({"provider_api_url": judge.base_url}, {"provider_id": judge.provider}):
        if all(seller.values()) and (price := _listed(judge.model, seller, batch)):
            return price
    return _per_million(0, 0) if is_on_this_machine(judge.base_url) else None


def is_on_this_machine(url: str | None) -> bool:
    host = urlsplit(url or "").hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _per_million(input_price: float, output_price: float) -> Price:
    return lambda usage: (usage.input * input_price + usage.output * output_price) / 1e6


def _listed(model: str, seller: dict, batch: bool) -> Price | None:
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
        options: Any = seller | ({"price_context": {"processing": "batch"}} if batch else {})
        return float(genai_prices.calc_price(counted, model, **options).total_price)

    try:
        price(Usage(1, 1))
    except LookupError:
        return None
    return price
