"""What real services do that their common protocol does not say."""

import json

import pytest

from judgekit.assets import asset
from judgekit.judges.reading import ReplyReader
from judgekit.judges.responses import read_response
from tests.judges.server import Http, Says, error, response_of, user_text, verdict
from tests.judges.studies import first, hosted, labels, outputs_of, study_of, truth

YES = verdict(True)


def reply(body, text=YES, ending="stop", **usage):
    """Outside the SDK's types, as compatible servers are."""
    response = response_of("openai", body, Says(text))
    response["choices"][0]["finish_reason"] = ending
    return Http(200, response | {"usage": response["usage"] | usage})


def test_geminis_hidden_thinking_counts_toward_the_limit_on_cost(tmp_path, server):
    server.answer = lambda body: reply(body, total_tokens=1000 + 12_000)
    priced = hosted(server, input_price=0, output_price=2.5, concurrency=32)
    judged = first(study_of(tmp_path, 60, priced).judge(max_cost=0.5))
    assert judged["cost"] == pytest.approx(0.03 * len(server.bodies))
    assert 0.4 < judged["cost"] <= 0.5


def test_geminis_wait_is_in_the_body_and_its_filter_refuses(tmp_path, server):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.2s"}]
    script = [Http(429, [{"error": {"code": 429, "message": "Quota", "details": details}}])]
    filtered = "content_filter: PROHIBITED_CONTENT"
    server.answer = lambda body: script.pop() if script else reply(body, ending=filtered)
    assert first(study_of(tmp_path, 1, hosted(server)).judge())["refused"] == 1
    assert server.times[1] - server.times[0] >= 0.2


@pytest.mark.parametrize(
    "text", ["So $x_{1}^{2}+\\frac{a}{b}=(c-d)$. " * 230, "3141592653" * 420, "所以答案是" * 1200]
)
def test_ollamas_silent_cut_gives_no_verdict(tmp_path, server, text):
    server.answer = lambda body: Says(YES, tokens=2050 if text in user_text(body) else 1900)
    outputs = outputs_of(2).assign(output=[text, "A plain sentence of words. " * 200])
    study = study_of(tmp_path, outputs, hosted(server))
    study.judge()
    assert study.replies().outcome.tolist() == ["too_long", "ok"]
    assert "OLLAMA_CONTEXT_LENGTH" in study.replies().raw[0]


def test_each_server_gets_the_limit_under_the_name_that_it_obeys(tmp_path, server):
    def names(folder, model):
        server.bodies.clear()
        judged = study_of(tmp_path / folder, 2, hosted(server, model=model, max_tokens=9)).judge()
        return [key for body in server.bodies for key in body if "max" in key], first(judged)

    assert names("a", "deepseek-chat")[0] == names("b", "gpt-oss:20b")[0] == ["max_tokens"] * 2
    assert names("c", "gpt-5.4")[0] == ["max_completion_tokens"] * 2
    refusal = "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    server.answer = lambda body: error(400, refusal) if "max_tokens" in body else Says(YES)
    assert names("d", "deployed")[0] == ["max_tokens"] + ["max_completion_tokens"] * 2
    server.answer = lambda body: error(400, "Invalid max_tokens value, the valid range is [1, 8]")
    sent, judged = names("e", "deepseek-chat")
    assert sent == ["max_tokens"] and "rejected its max_tokens" in judged["stopped"]


@pytest.mark.parametrize(
    ("said", "setting"), [(Says("", "length"), "Raise max_tokens"), (Says("Fine."), "valid_words")]
)
def test_a_judge_whose_replies_are_all_lost_stops_early(tmp_path, server, said, setting):
    server.answer = lambda body: said
    judged = first(study_of(tmp_path, 200, hosted(server, "anthropic")).judge())
    assert setting in judged["stopped"] and len(server.bodies) <= 24


def test_anthropics_usage_limit_stops_it_and_a_stop_sequence_is_an_ending(tmp_path, server):
    spent = "You have reached your specified API usage limits. You will regain access on 2027-01-01"
    script = [error(400, spent, "invalid_request_error"), Says(YES, "stop_sequence")]
    server.answer = lambda body: script.pop()
    judged = first(study_of(tmp_path, 9, hosted(server, "anthropic", concurrency=1)).judge())
    assert (judged["verdicts"], judged["error"]) == (1, 0) and "quota" in judged["stopped"]


@pytest.mark.parametrize("others", [0, 7000])
def test_batches_shrink_to_the_accounts_queue(tmp_path, server, others):
    message = "Enqueued token limit reached for m. Limit: 10,000 enqueued tokens."
    failed = {"errors": {"data": [{"code": "token_limit_exceeded", "message": message}]}}

    def on_create():
        batch = list(server.batches.values())[-1]
        if others + len(json.dumps([body["messages"] for _, body in batch["requests"]])) / 4 > 1e4:
            batch |= {"answers": {}, "override": failed | {"status": "failed"}}
        server.finish()

    server.on_create = on_create
    study = study_of(tmp_path, 40, hosted(server, input_price=1, output_price=0))
    study.judge(batch=True)
    assert "no room for all" in repr(study.judge(batch=True))
    judged = first(study.judge(batch=True, wait=True, max_cost=0.05))
    assert labels(study) == truth(40) and not judged["stopped"]
    assert sum("override" in batch for batch in server.batches.values()) <= (3 if others else 1)


def test_newer_openai_models_cache_only_a_long_rubric(tmp_path, server):
    judges = [hosted(server, name=x, model=x) for x in ("gpt-5.5", "gpt-5.6-luna", "gpt-6-luna")]
    study = study_of(tmp_path, 1, *judges, judges[-1] | {"name": "long", "rubric": "long.toml"})
    ours = asset("prompts/rubrics/chain_validity.v1.toml").read_text()
    (study.folder / "long.toml").write_text(ours.replace("Judge the", "Take care. " * 400))
    study.judge()
    modes = {body["model"]: body.get("prompt_cache_options") for body in server.bodies}
    assert [model for model in sorted(modes) if not modes[model]] == ["gpt-5.5"]
    assert modes["gpt-6-luna"] == {"mode": "explicit"}
    (marked,) = [body["messages"] for body in server.bodies if "breakpoint" in str(body)]
    assert "Take care" in marked[0]["content"][0]["text"] and "breakpoint" not in str(marked[1])


def test_openrouters_402_for_requests_in_flight_is_waited_out(tmp_path, server):
    metadata = {"reason": "in_flight_budget_exhausted", "headers": {"Retry-After": "0.1"}}
    fault = {"error": {"message": "Retry after they settle", "code": 402, "metadata": metadata}}
    script = [Http(200, fault), Http(402, fault, [("Retry-After", "0.2")])]
    server.answer = lambda body: script.pop() if script else reply(body)
    assert first(study_of(tmp_path, 3, hosted(server)).judge())["verdicts"] == 3
    assert server.times[1] - server.times[0] >= 0.2 and server.times[2] - server.times[1] >= 0.1

    server.answer = lambda body: Http(402, fault)
    judged = first(study_of(tmp_path / "b", 3, hosted(server, retries=1)).judge())
    assert "lower its concurrency" in judged["stopped"] and judged["left"] == 3


def chat(ending, content, **more):
    message = {"role": "assistant", "content": content, **more}
    return json.dumps({"choices": [{"index": 0, "finish_reason": ending, "message": message}]})


WORDS = ReplyReader(["yes"], ["no"])


@pytest.mark.parametrize(
    ("response", "reading", "outcome"),
    [
        *((chat(end, YES), ReplyReader(), "ok") for end in ("end", "COMPLETE", "odd", "", None)),
        (chat("odd", YES[:-3]), ReplyReader(), "error"),
        (chat("odd", "It follows.\nYes"), WORDS, "ok"),
        (chat("odd", "Yes, the first step follows and"), WORDS, "error"),
        (chat("end", "It looks fine."), WORDS, "unparsed"),
        *((chat(end, YES), ReplyReader(), "error") for end in ("error", "abort", "tool_calls")),
        *((chat(end, YES), ReplyReader(), "truncated") for end in ("MAX_TOKENS", "incomplete")),
        *((chat(end, YES), ReplyReader(), "refused") for end in ("SAFETY", "sensitive")),
        (chat("stop", "", reasoning_content=YES), ReplyReader(), "ok"),
        (chat("stop", None, reasoning=f"\n{YES}\n"), ReplyReader(), "ok"),
        (chat("stop", YES, reasoning=verdict(False)), ReplyReader(), "ok"),
        (chat("length", "", reasoning_content=YES), ReplyReader(), "truncated"),
        (chat("stop", "", reasoning_content=f"Perhaps\n{YES}"), ReplyReader(), "unparsed"),
        (chat("stop", "", reasoning_content="Yes"), WORDS, "unparsed"),
    ],
)
def test_endings_and_reasoning_fields(response, reading, outcome):
    found = read_response("openai", response, reading, ())
    assert (found.outcome, found.verdict.label) == (outcome, True if outcome == "ok" else None)


@pytest.mark.parametrize(("thought", "sent"), [(YES, 4), (f"Let me see. {YES}", 5)])
def test_a_schema_that_sends_the_reply_to_the_reasoning_field(tmp_path, server, thought, sent):
    hidden = Http(200, chat("stop", "", reasoning_content=thought))
    server.answer = lambda body: hidden if "response_format" in body else reply(body)
    assert first(study_of(tmp_path, 4, hosted(server)).judge())["verdicts"] == 4
    assert len(server.bodies) == sent


def test_openrouters_429_within_a_200_is_retried_and_togethers_eos_is_an_ending(tmp_path, server):
    script = [Http(200, {"error": {"message": "Provider returned error", "code": 429}})] * 2
    server.answer = lambda body: script.pop() if script else reply(body, ending="eos")
    assert first(study_of(tmp_path, 1, hosted(server)).judge())["verdicts"] == 1
