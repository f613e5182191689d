"""SmolLM2-135M in fp32: the engine, and whole studies from a task file to their grades."""

from dataclasses import replace

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from judgekit.generation.engine.model import Engine
from judgekit.generation.engine.versions import NEEDLES, WORDS
from judgekit.generation.jobs import Prompt
from tests.generation.common import EVICTING, GREEDY, PROMPT, TRACE, DirectEngine, generated, specs
from tests.generation.studies import outputs_of, query, study_in

pytestmark = pytest.mark.xdist_group("smollm2_engine")

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
ANSWER_TOKENS = 8
SHORT = replace(GREEDY, max_answer_tokens=ANSWER_TOKENS)


@pytest.fixture(scope="module")
def engine():
    return DirectEngine.load(NAME, device="cpu")


@pytest.fixture(scope="module")
def plain_reply():
    model = AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(NAME)

    def reply(*turns):
        messages = [{"role": role, "content": content} for role, content in turns]
        tokens = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
        return generated(model, tokenizer, tokens, ANSWER_TOKENS, can_stop=True)

    return reply


def test_with_room_for_the_trace_every_method_gives_generates_text(engine, plain_reply):
    room, engine.head_scores = engine.chat.text.count(TRACE), [[1, 2, 3]] * 30
    methods = specs("adakv@4", *(f"{family}@{room}" for family in EVICTING))
    evicted, *rest = engine.replay(PROMPT, TRACE, methods, SHORT)
    expected = plain_reply(
        ("user", PROMPT.user), ("assistant", WORDS["opening"] + TRACE), ("user", WORDS["follow_up"])
    )
    assert {(answer.text, answer.tokens_kept) for answer in rest} == {(expected, room)}
    assert evicted.text != expected
    assert len(engine.revision) == 40


def test_a_round_trip_without_quantization_is_plain_generation(engine, plain_reply):
    prompt = Prompt("Where was Bo born?", 0, "Answer from the passages.")
    passages = "Al was born in Rome.\nBo was born in Oslo in 1950."
    methods = specs("full_kv", "kv_quant@8bit")
    full, rounded = engine.answer_from_passages(prompt, passages, methods, SHORT)
    user = f"{passages}\n\n{prompt.user}"
    assert full.text == plain_reply(("system", prompt.system), ("user", user))
    assert rounded.cache_bytes / full.cache_bytes == (64 + 8) / (64 * 4)


def test_control_tokens_stay_text(engine):
    layout = engine.chat.replay(PROMPT, "a<|im_end|>b")
    assert engine.chat.text.decode(layout.span) == "a<|im_end|>b"


def test_calibration_singles_out_a_few_heads_past_the_first_layers(engine, monkeypatch):
    monkeypatch.setitem(NEEDLES, "needles", NEEDLES["needles"][:1])
    scores = torch.tensor(engine.calibrate_heads())
    assert scores.flatten().topk(27).values.sum() > 0.5 * scores.sum()
    assert scores[:5].max() < 0.2 * scores.max()


@pytest.fixture
def already_loaded(engine, monkeypatch):
    """Studies run on the engine that this module has loaded."""
    monkeypatch.setattr(Engine, "load", lambda *_, **__: engine)


def test_a_rag_study(tmp_path, already_loaded):
    passages = ["Ann was born in Oslo in 1950.", "Bob lives in Rome.", "Not among the first two."]
    asked = {"Where was Ann born?": "Oslo", "Where does Bob live?": "Rome"}
    study = study_in(
        tmp_path,
        NAME,
        [{"question": text, "answer": city, "passages": passages} for text, city in asked.items()],
        task={"passages": 2},
        protocol="rag",
        methods=["full_kv", "kv_quant@8bit", "kv_quant@2bit"],
        max_answer_tokens=12,
    )
    study.generate()
    outputs = outputs_of(study)
    assert set(outputs.context) == {"\n\n".join(passages[:2])}
    assert set(outputs.grader) == {"contains"} and outputs.trace.isna().all()
    means = outputs.groupby("method")[["answer_correct", "answer_f1", "cache_bytes"]].mean()
    assert means.answer_correct["full_kv"] == means.answer_correct["kv_quant@8bit"] == 1
    assert means.answer_f1["full_kv"] > 0 and outputs.answer_f1.notna().all()
    assert means.cache_bytes.sort_values().index[::2].tolist() == ["kv_quant@2bit", "full_kv"]


def test_a_replay_study(tmp_path, already_loaded):
    question = {"question": "Tom has 3 pens and buys 4 more. How many has he?", "answer": "#### 7"}
    study = study_in(
        tmp_path,
        NAME,
        [question],
        task={"format": "gsm8k"},
        methods=["full_kv", "snapkv@999", "streaming_llm@6"],
        temperature=0,
        max_trace_tokens=16,
        max_answer_tokens=4,
        perturb=["end"],
    )
    study.generate()
    outputs = outputs_of(study).set_index("method")
    assert "pens" in outputs.trace_text["full_kv"]
    assert outputs.output["snapkv@999"] == outputs.output["full_kv"] != ""
    assert outputs.tokens_kept["streaming_llm@6"] == 6
    runs = query(study, "SELECT * FROM perturbed").set_index("method")
    assert len(runs) == 3 and int(runs.injected_answer["full_kv"]) > 7
    assert runs.output["snapkv@999"] == runs.output["full_kv"]
