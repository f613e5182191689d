"""Traces from a server: llama.cpp itself, and a stand-in for the faults that it does not have."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec

import pytest

from judgekit import InputError
from tests.generation.studies import outputs_of, query, study_in
from tests.generation.tiny import THINKS_UNLESS_TOLD, save_tiny, tiny_tokenizer
from tests.judges.llama import MODEL, llama_server, model_file  # noqa: F401

TOKENIZER = tiny_tokenizer(THINKS_UNLESS_TOLD)


class Handler(BaseHTTPRequestHandler):
    """OpenAI's completions endpoint. The server's `change` may alter a reply, or refuse."""

    def do_GET(self):
        self.reply(200, {"data": [{"id": "/home/someone/models/tiny"}]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = body["prompt"]
        count = len(TOKENIZER.encode(prompt) if isinstance(prompt, str) else prompt)
        reply = {
            "model": body["model"],
            "choices": [{"text": "\nIt is so.\n</think>", "finish_reason": "stop"}],
            "usage": {"prompt_tokens": count, "completion_tokens": 12},
        }
        status = self.server.change(body, reply) or 200
        if "seed" in body:
            self.server.traces.append(body)
        self.reply(status, reply if status == 200 else {"error": self.headers["Authorization"]})

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.traces, running.change = [], lambda body, reply: None
        running.config = {"base_url": f"http://127.0.0.1:{running.server_port}/v1"}
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return str(save_tiny(tmp_path_factory.mktemp("models") / "thinker"))


def test_served_traces_resume_and_outlast_their_server(configured, server, calls, tmp_path):
    server.change = lambda body, reply: 400 if "seed" in body and len(server.traces) == 2 else None
    settings = {"server": server.config | {"concurrency": 1}, "top_k": 0, "dtype": "float32"}
    study = configured(**settings)
    with pytest.raises(InputError, match=r"^1 trace could not.*'q2'.*answered 400"):
        study.generate(traces_only=True)
    assert study.generate(traces_only=True).missing == 12
    assert len(server.traces) == 7 and not calls
    sent = server.traces[0]
    assert TOKENIZER.decode(sent["prompt"]).endswith("<|im_start|>assistant\n<think>\n")
    sampling = {"temperature": 0.6, "top_p": 0.95, "top_k": -1, "min_p": 0, "max_tokens": 16}
    sampling |= {"presence_penalty": 0, "frequency_penalty": 0, "repetition_penalty": 1}
    assert sent.items() >= (sampling | {"stop": ["</think>"]}).items()
    assert len({body["seed"] for body in server.traces}) == 6

    assert configured(top_k=0).generate().outputs == 12
    assert set(outputs_of(study).trace_text) == {"It is so."} and "traces" not in dict(calls)
    manifest = json.loads(study.export(tmp_path / "export").read_text())
    assert manifest["generation"]["served_traces"] == {"tiny": 6}


def test_a_stopped_server_does_not_hold_up_the_traces_that_it_wrote(configured, server):
    configured(server=server.config, task={"limit": 5}, dtype="float32").generate(traces_only=True)
    server.shutdown()
    server.server_close()
    study = configured(server=server.config)
    with (
        pytest.warns(UserWarning, match="1 stay missing"),
        pytest.raises(InputError, match=r"2 outputs of 12 .* did not answer"),
    ):
        study.generate()
    assert len(outputs_of(study)) == 10


def test_an_awq_checkpoint_is_refused_before_any_trace_is_paid_for(
    configured, server, tmp_path, calls
):
    awq = str(save_tiny(tmp_path / "awq", quantization_config={"quant_method": "awq", "bits": 4}))
    with pytest.raises(InputError, match=r'AWQ checkpoint.*dtype = "float16"'):
        configured(model=awq, server=server.config, dtype="bfloat16").generate(traces_only=True)
    if not find_spec("gptqmodel"):
        other = {"methods": ["full_kv", "awq"], "checkpoints": {"awq": {"model": awq}}}
        for settings in ({"model": awq, "server": server.config}, other):
            with pytest.raises(InputError, match="pip install gptqmodel"):
                configured(**settings).generate()
    assert not server.traces and not calls


def test_a_server_that_takes_only_text_gets_text(configured, server):
    server.change = lambda body, reply: 422 if isinstance(body["prompt"], list) else None
    assert configured(server=server.config).generate().outputs == 12
    assert server.traces[0]["prompt"].endswith("<think>\n")


def other_tokenizer(body, reply):
    reply["usage"]["prompt_tokens"] -= 9 if isinstance(body["prompt"], str) else 0


def cutting_prompts(body, reply):
    reply["usage"]["prompt_tokens"] -= 5 if "seed" in body else 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (other_tokenizer, "must serve the same model"),
        (cutting_prompts, "has cut or changed it"),
        (lambda body, reply: reply["choices"][0].update(finish_reason="length"), "12 of 16 tokens"),
        (lambda body, reply: reply["choices"][0].update(finish_reason="abort"), "with 'abort'"),
        (lambda body, reply: reply.clear(), "gave no completion"),
        (lambda body, reply: 404, r"Bearer \[key\].*end in /v1"),
    ],
)
def test_a_doubtful_trace_is_never_stored(configured, server, monkeypatch, change, message):
    monkeypatch.setenv("SERVER_KEY", "sk-secret")
    server.change = change
    study = configured(server=server.config | {"api_key_env": "SERVER_KEY"})
    with pytest.raises(InputError, match=message):
        study.generate()
    assert query(study, "SELECT * FROM traces").empty


@pytest.mark.xdist_group("llama")
def test_llama_cpp_writes_the_engines_own_greedy_traces(tmp_path, model_file):  # noqa: F811
    asked = ["What is 2 + 3?", "Name a red fruit. <|im_end|>"]
    settings = {"questions": [{"question": text} for text in asked], "temperature": 0}
    settings |= {"max_trace_tokens": 10, "dtype": "float32"}
    own = study_in(tmp_path / "own", MODEL, **settings)
    own.generate(traces_only=True)
    with llama_server(model_file, tmp_path) as address:
        served = study_in(
            tmp_path / "served", MODEL, server={"base_url": f"{address}/v1"}, **settings
        )
        served.generate(traces_only=True)
    ours, theirs = (query(each, "SELECT * FROM traces ORDER BY key") for each in (own, served))
    assert theirs.drop(columns="origin").equals(ours.drop(columns="origin")) and len(ours) == 2
    assert theirs.origin.str.match(r"smol\.gguf b\d+").all()
