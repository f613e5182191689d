"""No failure becomes a verdict."""

import json

import pytest

from tests.judges.server import DROP, Http, Says, error, verdict
from tests.judges.studies import PROVIDERS, first, hosted, labels, outputs_of, study_of, truth

YES, NO = verdict(True), verdict(False)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_each_failure_is_stored_as_such_counted_and_can_be_retried(tmp_path, server, provider):
    script = [
        (Says("Looks right."), "unparsed", "Looks right."),
        (Says(YES, "length"), "truncated", "Because."),
        (Says(YES, "refusal"), "refused", "Because."),
        (Says(YES, "tool_calls" if provider == "openai" else "pause_turn"), "error", "Because."),
        (Http(200, {"error": {"message": "upstream"}}), "error", "upstream"),
        (Http(200, "<html>Sign in</html>"), "error", "Sign in"),
        (Http(200, '{"broken'), "error", "broken"),
        (error(500, "Oops"), "error", "HTTP 500"),
        (DROP, "error", "Error"),
        (error(400, "prompt is too long: 9 tokens > 8"), "too_long", "9 tokens"),
        (error(400, "Filtered", "content_filter"), "refused", "Filtered"),
        (Says("Half a pair: \ud83d"), "unparsed", "Half a pair"),
    ]
    study = study_of(tmp_path, 14, hosted(server, provider, retries=1))
    usual = server.answer
    server.answer = lambda body: next(
        (said for at, (said, *_) in enumerate(script) if f"Chain {at}." in str(body)), usual(body)
    )
    assert first(study.judge())["verdicts"] == 2
    replies = study.replies()
    for (_, outcome, raw), row in zip(script, replies.itertuples(), strict=False):
        assert row.outcome == outcome and raw in row.raw
    assert labels(study) == {"secret-id-12": 0, "secret-id-13": 1}
    counted = {row["method"]: row for row in study.status()["failures"]}
    assert [counted["full_kv"][kind] for kind in ("replies", "refused", "error")] == [7, 2, 3]
    result = study.audit()
    assert result.study_tables["failures"].to_dict("records") == list(counted.values())
    assert "Failed replies" in result.save(tmp_path / "audit").read_text()

    server.answer, sent = usual, len(server.bodies)
    assert first(study.judge())["verdicts"] == 0 and len(server.bodies) == sent
    assert first(study.judge(retry_failed=True))["verdicts"] == 12
    assert len(server.bodies) == sent + 12
    assert labels(study) == truth(14) and not study.status()["failures"]


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (error(401, "Incorrect key sk-very-secret-key"), "rejected its key"),
        (error(404, "No model m for sk-very-secret-key", "model_not_found"), "does not know"),
        (error(429, "You exceeded your quota", "insufficient_quota"), "quota or credit"),
        (error(429, "Stop", "enforced_spend_limit_reached"), "quota or credit"),
        (error(402, "Pay"), "quota or credit"),
        (error(400, "No temperature", "unsupported_value"), "No temperature"),
        (error(429, "Slow", headers=[("Retry-After", "7200")]), "120 minutes"),
    ],
)
def test_a_judge_stops_at_once_and_the_others_go_on(
    tmp_path, server, monkeypatch, capsys, provider, fault, expected
):
    monkeypatch.setenv("MY_KEY", "sk-very-secret-key\n")
    bad = hosted(server, provider, name="bad", model="bad", api_key_env="MY_KEY")
    study, usual = study_of(tmp_path, 6, bad, hosted(server)), server.answer
    server.answer = lambda body: fault if body["model"] == "bad" else usual(body)
    judged = study.judge()
    assert expected in first(judged)["stopped"] and first(judged)["left"] == 6
    assert len(server.bodies) == 7 and labels(study) == truth(6)
    said = capsys.readouterr().err
    assert expected in said and "sk-very" not in said + json.dumps(judged)
    assert any("sk-very-secret-key" in str(headers) for headers in server.headers)


def test_a_key_stays_out_of_the_store_and_off_other_servers(tmp_path, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-secret-key")
    server.answer = lambda body: error(400, f"Bad: {server.headers[-1]}")
    study = study_of(tmp_path, 2, hosted(server, api_key_env="OPENAI_API_KEY"))
    study.judge()
    assert study.replies().raw.str.contains("Bearer [key]", regex=False).all()
    assert b"sk-very" not in (study.folder / "study.sqlite").read_bytes()
    study_of(tmp_path / "other", 1, hosted(server)).judge()
    assert "sk-very" not in str(server.headers[-1])


def test_a_server_that_is_down_or_always_fails_stops_its_judge(tmp_path, server):
    server.answer = lambda body: error(500, "Oops")
    study = study_of(tmp_path, 90, hosted(server, retries=0))
    judged = first(study.judge())
    assert "in a row" in judged["stopped"] and judged["left"] >= 30
    server.shutdown(), server.server_close()
    assert "cannot be reached" in first(study.judge())["stopped"]


def test_a_setting_that_anthropic_rejects_stops_the_judge(tmp_path, server):
    server.check_requests = False  # The SDK's types have no temperature.
    server.answer = lambda body: error(400, "temperature: not supported", "invalid_request_error")
    study = study_of(tmp_path, 4, hosted(server, "anthropic", temperature=0, revision="a"))
    assert "rejected its temperature" in first(study.judge())["stopped"] and len(server.times) == 1


def test_a_gateway_that_forbids_one_text_does_not_stop_the_judge(tmp_path, server):
    usual = server.answer
    server.answer = lambda body: Http(403, "<html>") if len(server.bodies) == 1 else usual(body)
    assert first(study_of(tmp_path, 4, hosted(server)).judge())["verdicts"] == 3


def test_long_text_is_reported_and_never_cut(tmp_path, server):
    outputs = outputs_of(3).assign(output=["Short.", "word+1 " * 1500, "word " * 40_000])
    server.answer = lambda body: Says(YES, tokens=2048)  # A server that cuts without a word.
    study = study_of(tmp_path, outputs, hosted(server, max_input_tokens=20_000))
    study.judge()
    assert study.replies().outcome.tolist() == ["ok", "too_long", "too_long"]
    assert sorted(text.count("word") for text in server.sent()) == [0, 1500]
