"""Whether a model thinks, and how its thinking is switched off, as its chat template tells."""

import re

import pytest
from transformers import AutoTokenizer

from judgekit import InputError
from judgekit.generation.engine.batch import ContinuousBatch
from judgekit.generation.engine.chat import Chat
from judgekit.generation.jobs import Prompt
from tests.generation.common import (
    GREEDY,
    PROMPT,
    TRACE,
    DirectEngine,
    generated,
    joined,
    lay_out,
    specs,
)
from tests.generation.tiny import (
    NO_THINKING,
    OPENS_THE_THOUGHT,
    THINKS_UNLESS_TOLD,
    tiny_model,
    tiny_tokenizer,
)

EXPLAINING = "<|im_start|>system\nSome write <think> and </think>.<|im_end|>\n"
OPENS_UNLESS_TOLD = NO_THINKING + "<think>{{ '\\n' if enable_thinking else '</think>' }}"
EMPTY_THOUGHT = "<think>\n\n</think>\n\n"


@pytest.mark.parametrize("system", ["", EXPLAINING])
@pytest.mark.parametrize(
    ("template", "thinks", "silenced"),
    [
        (NO_THINKING, False, ""),
        (THINKS_UNLESS_TOLD, True, EMPTY_THOUGHT),
        (OPENS_THE_THOUGHT, True, EMPTY_THOUGHT),
        (OPENS_UNLESS_TOLD, True, "<think></think>"),
        (NO_THINKING + "<think></think>", False, "<think></think>"),
    ],
)
def test_only_what_follows_the_users_turn_tells(system, template, thinks, silenced):
    chat = Chat(tiny_tokenizer(system + template), set())
    assert chat.thinks == thinks
    assert chat.text.spelled(chat.question(PROMPT)).endswith("assistant\n<think>\n") == thinks
    for layout in (chat.no_think(PROMPT), chat.passages(PROMPT, "Hens have legs.")):
        assert chat.text.spelled(joined(layout)).endswith("assistant\n" + silenced)


def test_thinks_overrules_only_a_template_that_is_silent():
    tokenizer = tiny_tokenizer(NO_THINKING)
    told = Chat(tokenizer, set(), thinks=True)
    assert tokenizer.decode(told.question(PROMPT)).endswith("assistant\n<think>\n")
    assert tokenizer.decode(told.replay(PROMPT, TRACE).after) == "\n</think>\n\n"
    with pytest.raises(InputError, match="`thinks` is false"):
        Chat(tiny_tokenizer(THINKS_UNLESS_TOLD), set(), thinks=False)


@pytest.fixture(scope="module")
def smollm3():
    """SmolLM3's own tokenizer and template, on tiny random weights."""
    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM3-3B")
    ours, theirs = (tiny_model("smollm3", vocab_size=len(tokenizer))[0] for _ in range(2))
    engine = DirectEngine(ours, tokenizer, "tiny")
    engine.chat.answer_stops = set()
    return engine, theirs, tokenizer


@pytest.mark.xdist_group("smollm3")
def test_smollm3_thinks_and_is_silenced_by_its_own_template(smollm3):
    engine, model, tokenizer = smollm3

    def expected(user, then="", **options):
        text = tokenizer.apply_chat_template(
            [{"role": "user", "content": user}],
            tokenize=False,
            add_generation_prompt=True,
            **options,
        )
        text = re.sub("Today Date: .*", "Today Date: 26 July 2024", text)
        return generated(model, tokenizer, tokenizer.encode(text + then), 12)

    full, silent = engine.replay(PROMPT, TRACE, specs("full_kv", "no_think"), GREEDY)
    assert full.text == expected(PROMPT.user, f"<think>\n{TRACE}\n</think>\n\n")
    assert silent.text == expected(PROMPT.user, enable_thinking=False)
    (answer,) = engine.answer_from_passages(PROMPT, TRACE, specs("full_kv"), GREEDY)
    assert answer.text == expected(f"{TRACE}\n\n{PROMPT.user}", enable_thinking=False)

    # The other methods still hold the long system prompt once.
    batch = ContinuousBatch(engine.network, GREEDY)
    batch.add(
        lay_out(engine, "replay", PROMPT, GREEDY, specs("no_think", "tova@4", "knorm@4"), TRACE)
    )
    assert [row.first > 240 for row in batch.cache.rows] == [False, True, True]


@pytest.mark.xdist_group("smollm3")
def test_a_system_prompt_cannot_switch_thinking_behind_the_protocols_back(smollm3):
    chat = smollm3[0].chat
    with pytest.raises(InputError, match="system prompt switches off the thinking"):
        chat.question(Prompt("Why?", 0, "Be brief. /no_think"))
    ordered = chat.no_think(Prompt("Why?", 0, "Be brief. /think"))
    assert chat.text.spelled(joined(ordered)).endswith(f"assistant\n{EMPTY_THOUGHT}")
