"""A batch survives an exit, and is never submitted twice."""

import pytest

import judgekit
from judgekit.judges.hosted import AnthropicApi, OpenAiApi
from tests.judges.server import DROP, Says, error, user_text
from tests.judges.studies import PROVIDERS, configure, first, hosted, labels, study_of, truth

APIS = {"openai": OpenAiApi, "anthropic": AnthropicApi}
pytestmark = pytest.mark.parametrize("provider", PROVIDERS)


@pytest.fixture
def study(tmp_path, server, provider):
    return study_of(tmp_path, 10, hosted(server, provider, input_price=2, output_price=0))


def sizes(server):
    return [len(batch["requests"]) for batch in server.batches.values()]


@pytest.mark.parametrize(("limits", "expected"), [((4, 10**9), [4, 4, 2]), ((99, 22_000), [6, 4])])
def test_split_left_and_collected_later(study, server, provider, monkeypatch, limits, expected):
    monkeypatch.setattr(APIS[provider], "batch_limits", limits)
    assert first(study.judge(batch=True))["in_batches"] == 10
    assert first(study.judge(batch=True))["in_batches"] == first(study.judge())["in_batches"] == 10
    assert "In batches: 10 requests" in study.status()["notes"][0]
    server.finish()
    collected = first(judgekit.Study(study.folder).judge())
    assert (collected["verdicts"], collected["cost"]) == (10, pytest.approx(0.01))
    assert labels(study) == truth(10) and sizes(server) == expected
    assert set(server.sent().values()) == {1}
    assert all(len(file) <= limits[1] for file in server.files.values())


def test_an_expired_batch_keeps_its_finished_part(study, server):
    study.judge(batch=True)
    server.finish(0.6)
    server.on_create = server.finish
    assert first(study.judge(batch=True, wait=True))["verdicts"] == 10
    assert sizes(server) == [10, 4] and labels(study) == truth(10)


def test_failures_inside_a_batch(study, server):
    usual = server.answer
    script = {
        "Chain 1.": error(400, "prompt is too long", "invalid_request_error"),
        "Chain 2.": Says("No.\u2028Not this.", "refusal"),
        "Chain 3.": error(500, "Oops", "api_error"),
    }
    server.answer = lambda body: next(
        (said for text, said in script.items() if text in user_text(body)), usual(body)
    )
    server.on_create = server.finish
    study.judge(batch=True, wait=True)
    assert study.replies().outcome.tolist()[:5] == ["ok", "too_long", "refused", "error", "ok"]


@pytest.mark.parametrize("answer", [DROP, error(500, "Oops")])
def test_a_batch_whose_creation_was_never_confirmed_is_found(study, server, provider, answer):
    other = study_of(study.folder / "other", 10, hosted(server, provider, model="other"))
    other.judge(batch=True)
    server.on_create = lambda: answer
    assert "not known whether" in first(study.judge(batch=True))["stopped"]
    server.on_create = lambda: None
    other.judge(["j"], batch=True)
    assert first(study.judge(batch=True))["in_batches"] == 10
    server.finish()
    study.judge(batch=True)
    assert sizes(server) == [10, 10] and labels(study) == truth(10)


@pytest.mark.parametrize("status", [400, 404, 500])
def test_a_batch_that_was_never_created_is_submitted_again(study, server, status):
    server.on_create = lambda: server.batches.clear() or error(status, "No")
    assert first(study.judge(batch=True))["stopped"]
    server.on_create = server.finish
    study.judge(batch=True, wait=True)
    assert sizes(server) == [10] and labels(study) == truth(10)


def test_a_batch_is_collected_after_the_judge_has_changed(study, server, provider):
    study.judge(batch=True)
    configure(study, hosted(server, provider, model="newer"))
    server.finish()
    study.judge(limit=1)
    assert labels(study) == truth(10) and len(labels(study, "j~2")) == 1


def test_a_batch_for_an_unknown_model_stops_the_judge(study, server, provider):
    study.judge(batch=True)
    server.answer = lambda body: error(404, "No such model", "not_found_error")
    server.finish()
    if provider == "openai":
        failed = {"status": "failed", "output_file_id": None, "error_file_id": None}
        server.batches["batch_0"]["override"] = failed | {
            "errors": {"data": [{"message": "No such model"}]}
        }
    judged = first(study.judge(batch=True))
    assert "No such model" in judged["stopped"] and (judged["left"], sizes(server)) == (10, [10])


def test_collecting_sends_nothing(study, server):
    study.judge(batch=True, limit=4)
    server.finish(0.5)
    judged = first(study.judge(collect=True))
    assert (judged["verdicts"], judged["left"], len(server.bodies)) == (2, 8, 4)


def test_a_batch_that_cannot_be_read_can_be_given_up(study, server):
    study.judge(batch=True)
    server.described = lambda name: error(404, "No such batch")
    assert "--abandon-batches" in first(study.judge())["stopped"]
    assert study.abandon_batches() == 10 == first(study.judge())["verdicts"]


def test_the_limit_on_cost_bounds_a_batch(study, server):
    judged = first(study.judge(batch=True, max_cost=0.02))
    assert 0 < judged["in_batches"] < 10 == judged["in_batches"] + judged["left"]
