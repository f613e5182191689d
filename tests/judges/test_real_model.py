"""SmolLM2-135M as a judge: behind a real llama-server through both SDKs, and in this process."""

import json

import pandas as pd
import pytest

from tests.judges.llama import MODEL, llama_server, model_file  # noqa: F401
from tests.judges.studies import PROVIDERS, first, labels, outputs_of, study_of

pytestmark = pytest.mark.xdist_group("llama")

# llama-server ignores the schema of a Messages request, and so small a model needs one.
GRAMMAR = r"""
root ::= "{\"explanation\": \"" [a-zA-Z0-9 ,.]{1,10} "\", \"failure\": " (good | bad) "}"
good ::= "\"none\", \"valid\": true"
bad ::= "\"invalid_formula\", \"valid\": false"
"""


@pytest.fixture
def llama(model_file, tmp_path, provider):  # noqa: F811
    grammar = ["--grammar", GRAMMAR] if provider == "anthropic" else []
    with llama_server(model_file, tmp_path, "--temp", "0", *grammar) as address:
        yield address


# The time goes into reading the prompt, and the examples make our own rubric long.
SHORT_RUBRIC = """
name = "sums"
version = 1
kind = "chain"
question = "Is the sum right?"
criterion = "The sum is right."
failures = { invalid_formula = "It uses the wrong operation." }
"""


def two_chains():
    chains = ["2 + 3 = 5, so it is 5.", "2 x 3 = 5, so it is 5."]
    return outputs_of(2).assign(question="What is 2 + 3?", reference_answer="5", output=chains)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_both_sdks_get_verdicts_from_llama_server(tmp_path, llama, provider):
    judge = {"name": "j", "provider": provider, "model": "smol", "max_tokens": 150}
    judge["rubric"] = "short.toml"
    judge["base_url"] = llama + "/v1" * (provider == "openai")
    too_long = outputs_of(3)[2:].assign(output="A long chain. " * 900)
    study = study_of(tmp_path, pd.concat([two_chains()[:1], too_long]), judge)
    (study.folder / "short.toml").write_text(SHORT_RUBRIC)
    judged = first(study.judge())
    replies = study.replies()
    assert replies.outcome.tolist() == ["ok", "too_long"], replies.raw.tolist()
    assert [json.loads(replies.raw[0])["valid"]] == list(labels(study).values())
    assert judged["input_tokens"] > 200 and judged["cost"] == 0


def test_the_transformers_judge_gives_verdicts_with_their_probability(tmp_path):
    judge = {"name": "j", "provider": "transformers", "model": MODEL, "rubric": "short.toml"}
    study = study_of(tmp_path, two_chains(), judge, judge | {"name": "k", "model": str(tmp_path)})
    (study.folder / "short.toml").write_text(SHORT_RUBRIC)
    judged = study.judge()
    replies = study.replies()
    assert replies.score.between(0, 1, inclusive="neither").all() and replies.score.nunique() == 2
    assert replies.label.tolist() == (replies.score >= 0.5).tolist()
    assert first(judged)["verdicts"] == 2 and judged["judges"][1]["stopped"]


OWN = {"prompt": "own.txt", "pattern": r"\A(?P<valid>\w)", "max_tokens": 60}


@pytest.mark.parametrize("provider", ["openai"])
def test_a_users_prompt_gets_the_same_reply_from_llama_server_and_in_this_process(tmp_path, llama):
    served = {"name": "j", "provider": "openai", "model": "smol", "base_url": f"{llama}/v1"} | OWN
    local = {"name": "k", "provider": "transformers", "model": MODEL} | OWN
    cut_off = {"max_tokens": 2}
    judges = served, served | cut_off | {"name": "j2"}, local, local | cut_off | {"name": "k2"}
    study = study_of(tmp_path, outputs_of(1).assign(output="2 + 3"), *judges)
    (study.folder / "own.txt").write_text("What is {output}? Reply in one short sentence.")
    study.judge()
    replies = study.replies()
    assert replies.outcome.tolist() == ["ok", "truncated"] * 2, replies.raw.tolist()
    assert replies.raw[0] == replies.raw[2]
