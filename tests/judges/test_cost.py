"""No run passes its limit on cost, by the server's own bill."""

import random
import shutil
import threading

import pytest

import judgekit
from judgekit.config.judges import JudgeConfig
from judgekit.judges.cost import LIMIT_NAMES, price_of
from judgekit.judges.records import Usage
from tests.judges.server import DROP, Http, Says, by_the_text, error, response_of, user_text
from tests.judges.studies import PROVIDERS, configure, first, hosted, labels, study_of, truth

PRICES = {"input_price": 2, "output_price": 10}


class Seller:
    """Writes replies of given lengths, cuts them at a request's token limit, and keeps the bill."""

    def __init__(self, length, obeys=LIMIT_NAMES, rejects=(), loses=0.0, counts=True, seed=0):
        self.length, self.obeys, self.rejects = length, obeys, rejects
        self.loses, self.counts, self.random = loses, counts, random.Random(seed)
        self.bill, self.replies, self.share = 0.0, 0, 1.0
        self.lock = threading.Lock()

    def __call__(self, body):
        for name in self.rejects:
            if name in body:
                return error(400, f"Unsupported parameter: '{name}' is not supported.")
        is_anthropic = "system" in body
        obeyed = [
            body[name] for name in (LIMIT_NAMES if is_anthropic else self.obeys) if name in body
        ]
        prompt = len(str([body["messages"], body.get("system")])) // 2
        with self.lock:
            wanted = self.length(body, self.replies)
            written = min([wanted, *obeyed])
            self.replies += 1
            self.bill += (
                self.share * (2 * prompt * (1.25 if is_anthropic else 1) + 10 * written) / 1e6
            )
            if self.random.random() < self.loses:
                return self.random.choice([DROP, error(504, "Gateway timeout")])
        says = by_the_text(body) if written == wanted else Says("", "length")
        response = response_of("anthropic" if is_anthropic else "openai", body, says)
        usage = {"prompt_tokens": prompt, "completion_tokens": written}
        if is_anthropic:
            usage = {
                "input_tokens": 0,
                "cache_creation_input_tokens": prompt,
                "output_tokens": written,
            }
        return Http(200, response | {"usage": usage if self.counts or is_anthropic else None})


def short_then(tokens):
    return lambda body, number: tokens if number else 50


def lengths_of(draw):
    """Reply lengths of one of the kinds that defeat a forecast."""
    longest, after = draw.choice([300, 5000, 30_000, 120_000]), draw.randrange(1, 12)
    return draw.choice(
        [
            lambda body, number: longest if number >= after else 20,
            lambda body, number: min(20 * 3**number, longest),
            lambda body, number: random.Random(user_text(body)).choice([30, 30, 400, longest]),
        ]
    )


def test_no_run_passes_its_limit(tmp_path, server):
    template, reached = study_of(tmp_path, 10).folder, 0
    server.check_requests, server.on_create = False, server.finish
    for seed in range(24):
        draw = random.Random(seed)
        batch = draw.random() < 0.3
        server.answer = seller = Seller(lengths_of(draw), seed=seed)
        if batch:
            seller.share = 0.5
        else:
            one, other = draw.sample(LIMIT_NAMES, 2)
            seller.obeys, seller.rejects = draw.choice(
                [(LIMIT_NAMES, ()), ([one], ()), ([one], [other])]
            )
            seller.loses, seller.counts = draw.choice([0, 0, 0.3]), draw.random() < 0.85
        judges = [
            hosted(server, draw.choice(PROVIDERS), name=name, **PRICES)
            | {"concurrency": draw.choice([1, 3, 64]), "samples": draw.choice([1, 1, 2])}
            | draw.choice([{}, {}, {"max_tokens": 1000}, {"max_tokens": 20_000}])
            for name in "jkl"[: draw.choice([1, 1, 2, 3])]
        ]
        study = judgekit.Study(shutil.copytree(template, tmp_path / str(seed)))
        configure(study, *judges)
        limit, probes = 10 ** draw.uniform(-2.2, 0.7), draw.choice([0, 0, 2])
        judged = study.judge(max_cost=limit, probes=probes, batch=batch, wait=batch)
        assert seller.bill <= limit, seed
        if seller.counts and not seller.loses:
            assert sum(row["cost"] for row in judged["judges"]) == pytest.approx(seller.bill), seed
        reached += seller.bill > limit / 2
    assert reached >= 8  # Sending nothing would keep any limit.


@pytest.mark.parametrize(("limit", "concurrency", "verdicts"), [(0.5, 8, 2), (3, 64, 10)])
def test_long_replies_after_a_short_one(tmp_path, server, limit, concurrency, verdicts):
    server.answer = seller = Seller(short_then(30_000))
    study = study_of(tmp_path, 20, hosted(server, concurrency=concurrency, **PRICES))
    assert first(study.judge(max_cost=limit))["verdicts"] == verdicts and seller.bill <= limit
    assert first(study.judge())["judge"] == "j" and labels(study) == truth(20)
    assert seller.replies == 20 and not server.bodies[-1].keys() & set(LIMIT_NAMES)


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_small_limit_is_nearly_all_used(tmp_path, server, provider, batch):
    server.answer = seller = Seller(lambda body, number: 100)
    server.on_create, seller.share = server.finish, 0.5 if batch else 1
    study = study_of(tmp_path, 40, hosted(server, provider, **PRICES))
    judged = first(study.judge(max_cost=0.04, batch=batch, wait=batch))
    assert 0.028 < seller.bill <= 0.04 and judged["verdicts"] == seller.replies


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_reply_that_our_bound_cut_is_still_pending(tmp_path, server, provider, batch):
    server.answer, server.on_create = Seller(lambda body, number: 3000), server.finish
    study = study_of(tmp_path, 2, hosted(server, provider, **PRICES))
    study.judge(max_cost=0.01 if batch else 0.02, batch=batch)
    judged = first(study.judge(collect=True))
    assert study.replies().outcome.tolist() == ["deferred"] and judged["left"] == 2
    assert not study.status()["failures"] and study.status()["verdict_sets"][0]["cost"] > 0
    study.judge()
    assert labels(study) == truth(2)


@pytest.mark.parametrize("batch", [False, True])
def test_a_cut_reply_gets_more_room_and_an_endless_one_fails(tmp_path, server, batch):
    server.answer = Seller(lambda body, number: 10**6 if "BROKEN" in user_text(body) else 50_000)
    server.on_create = server.finish
    study = study_of(tmp_path, 3, hosted(server, **PRICES))
    judged = first(study.judge(max_cost=20, batch=batch, wait=batch))
    assert (judged["verdicts"], judged["truncated"], judged["left"]) == (2, 1, 0)


def test_a_reply_that_is_too_dear_does_not_hold_up_the_rest(tmp_path, server):
    server.answer = Seller(lambda body, number: 100 if number else 10**6)
    judged = study_of(tmp_path, 6, hosted(server, **PRICES)).judge(max_cost=0.9)
    assert (first(judged)["verdicts"], first(judged)["left"]) == (5, 1)
    assert "limit on cost was reached" in repr(judged)


def test_the_users_own_limit_is_kept_and_still_truncates(tmp_path, server):
    server.answer = Seller(short_then(500))
    judge = hosted(server, max_tokens=100, **PRICES)
    assert first(study_of(tmp_path, 3, judge).judge(max_cost=1))["truncated"] == 2
    assert {body["max_tokens"] for body in server.bodies} == {100}


@pytest.mark.parametrize("own", [{}, {"max_tokens": 200}])
def test_a_server_that_ignores_every_bound(tmp_path, server, own):
    server.answer = seller = Seller(short_then(30_000), obeys=())
    study = study_of(tmp_path, 40, hosted(server, concurrency=64, **PRICES, **own))
    assert first(study.judge(max_cost=3))["verdicts"] > 5 and seller.bill <= 3


def test_a_server_that_rejects_every_bound_gets_no_request_without_one(tmp_path, server):
    server.answer = seller = Seller(short_then(30_000), rejects=LIMIT_NAMES)
    judged = first(study_of(tmp_path, 4, hosted(server, **PRICES)).judge(max_cost=3))
    assert "cannot be kept" in judged["stopped"] and not seller.bill


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "max_tokens is too large: 32768. This model supports at most 8192 tokens."),
        error(400, "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]"),
        error(400, "This model's maximum context length is 8192 tokens. You requested 33500."),
        error(429, "Request too large for m on tokens per min (TPM): Limit 8192"),
    ],
)
def test_a_bound_that_is_too_large_for_the_server_fails_no_request(tmp_path, server, refusal):
    server.answer = lambda body: refusal if body.get("max_tokens", 0) > 8192 else by_the_text(body)
    assert first(study_of(tmp_path, 4, hosted(server, **PRICES)).judge(max_cost=3))["verdicts"] == 4


def test_lost_replies_count_and_are_tried_again(tmp_path, server):
    server.answer = seller = Seller(lambda body, number: 30_000, loses=1)
    study = study_of(tmp_path, 1, hosted(server, retries=2, **PRICES))
    assert "were lost" in repr(study.judge(max_cost=0.5)) and seller.bill <= 0.5
    seller.replies = 0
    assert first(study.judge(max_cost=50))["error"] == 1 and seller.replies == 3


def test_judges_share_a_limit_evenly(tmp_path, server):
    server.answer = Seller(lambda body, number: 100)
    judges = [hosted(server, name=name, **PRICES) for name in "jk"]
    one, other = study_of(tmp_path, 40, *judges).judge(max_cost=0.1)["judges"]
    assert one["verdicts"] > 5 and abs(one["verdicts"] - other["verdicts"]) <= 1


def price_behind_a_proxy(model):
    judge = JudgeConfig(name="j", provider="openai", model=model, base_url="http://localhost:4000")
    price = price_of(judge, batch=False)
    return price and price(Usage(0, 1000))


def test_a_model_behind_a_proxy_is_priced_by_its_name():
    claude = ["claude-haiku-4-5", "anthropic/claude-haiku-4.5", "anthropic:claude-haiku-4-5"]
    claude += ["openrouter/anthropic/claude-haiku-4.5", "us.anthropic.claude-haiku-4-5-v1:0"]
    assert list(map(price_behind_a_proxy, claude)) == pytest.approx([0.005] * 5)
    others = ["openai/gpt-4o", "azure/gpt-4o", "gemini/gemini-2.5-flash", "deepseek-chat", "grok-4"]
    assert all(map(price_behind_a_proxy, others))
    unknown = ["claude-unheard-of", "gpt-9", "openrouter/some/model"]
    assert list(map(price_behind_a_proxy, unknown)) == [None] * 3
    at_home = ["llama3.1", "gpt-oss:20b", "deepseek-r1:8b", "Qwen/Qwen3-8B", "model.gguf"]
    at_home.append("deepseek-ai/DeepSeek-R1-Distill-Qwen-7B")
    assert list(map(price_behind_a_proxy, at_home)) == [0] * 6


def test_an_alias_is_priced_by_the_model_that_answers(tmp_path, server):
    seller = Seller(lambda body, number: 1000)
    server.answer = lambda body: seller(body | {"model": "gpt-4o"})
    judged = first(study_of(tmp_path, 30, hosted(server, model="my-judge")).judge(max_cost=0.1))
    assert 0.05 < seller.bill <= judged["cost"] <= 0.1
