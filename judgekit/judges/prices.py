"""Tokens and dollars, from the prices that genai-prices ships or that the user gives."""

import re
from collections.abc import Callable, Iterator
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from judgekit.config.judges import HOSTED, JudgeConfig
from judgekit.judges.records import Case, Usage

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
    return len(case.system.encode()) + len(case.user.encode())


def likely_usage(size: int) -> Usage:
    return Usage(round(size / BYTES_PER_TOKEN), TYPICAL_REPLY_TOKENS)


def own_token_limit(judge: JudgeConfig) -> int | None:
    """The limit on a reply that the judge's requests carry in a run with no limit on cost."""
    for name in LIMIT_NAMES:
        if isinstance(limit := judge.extra_body.get(name), int) and limit > 0:
            return limit
    return judge.max_tokens or (DEFAULT_MAX_TOKENS if judge.provider == "anthropic" else None)


def greatest_cost(price: Price, prompt_tokens: int, reply_tokens: int) -> float:
    """No part of the prompt is read from the cache, and all of it may be written there."""
    plain = Usage(prompt_tokens, reply_tokens)
    return max(price(plain), price(plain._replace(cache_write=prompt_tokens)))


def free(usage: Usage) -> float:
    """The price of a judge that runs on this machine."""
    return 0.0


def price_of(judge: JudgeConfig, batch: bool) -> Price | None:
    """None when the price is unknown."""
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
