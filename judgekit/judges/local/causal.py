"""The `transformers` judge, which is a chat model."""

import json
from bisect import bisect_right
from collections.abc import Callable
from copy import deepcopy
from inspect import signature
from typing import Any

import torch
from jinja2 import TemplateError
from transformers import AutoModelForCausalLM, DynamicCache

from judgekit.config.judges import JudgeConfig
from judgekit.judges.cost import DEFAULT_MAX_TOKENS
from judgekit.judges.local.models import Checkpoint, PlainTokenizer, guarded, probabilities
from judgekit.judges.reading import ReplyReader, read_score
from judgekit.judges.records import Case, JudgeReply, Usage

OPENING = '{"valid":'
LEAST_MASS = 0.1  # With less on both answers together, the model meant to say something else.
CHUNK_TOKENS = 4096  # Bounds the attention mask of a long text.

_SYSTEM, _USER = "judgekit-system-text", "judgekit-user-text"
_PLAIN_LAYERS = {"full_attention", "sliding_attention"}


def load(judge: JudgeConfig) -> Callable[[Case], JudgeReply]:
    """Load the model, and return the function that judges one case."""
    checkpoint = Checkpoint(judge)
    ask = WritingJudge(checkpoint) if judge.writes_freely else CausalJudge(checkpoint)
    return guarded(ask, checkpoint.revision)


class CausalJudge:
    """Begins the model's reply to our prompt, and reads its odds of going on with true or false."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        config, self.tokenizer = checkpoint.config, checkpoint.tokenizer
        checkpoint.check_that_it_chats()
        self.before, self.after = _frame(checkpoint)
        self.tokenize = PlainTokenizer(self.tokenizer)
        self.yes, self.no = self._first_tokens("true"), self._first_tokens("false")
        if not self.yes or not self.no or set(self.yes) & set(self.no):
            raise checkpoint.unfit("has no tokens that tell true from false")

        self.model = checkpoint.model(AutoModelForCausalLM, gpu_dtype="auto", gpu_device="auto")
        self.threshold, text = checkpoint.judge.threshold, config.get_text_config()
        self.limit = min(checkpoint.window, checkpoint.judge.max_input_tokens or checkpoint.window)
        takes = signature(self.model.forward).parameters
        self.last_only = {"logits_to_keep": 1} if "logits_to_keep" in takes else {}
        # Versions of transformers differ in what they call it.
        self.cache_name = "cache" if "cache" in takes else "past_key_values"
        # Recurrent layers may not go on from a cache by more than one token.
        self.can_resume = (
            self.cache_name in takes
            and hasattr(text, "num_attention_heads")
            and set(getattr(text, "layer_types", None) or ()) <= _PLAIN_LAYERS
        )
        self.prefix: list[int] = []
        self.prefix_cache: Any = None

    def __call__(self, case: Case) -> JudgeReply:
        before = self.before.replace(_SYSTEM, case.system)
        users_part = range(len(before), len(before) + len(case.user))
        ids, ends = self.tokenize(before + case.user + self.after, users_part)
        if len(ids) > self.limit:
            return _too_long(ids, self.limit)
        logits, reused = self._next_logits(ids, shared=bisect_right(ends, len(before)))
        next_token = probabilities(logits)
        yes, no = next_token[self.yes].sum().item(), next_token[self.no].sum().item()
        likeliest = self.tokenizer.decode([int(next_token.argmax())])
        raw = json.dumps({"true": yes, "false": no, "likeliest": likeliest})
        usage = Usage(input=len(ids), output=1, cache_read=reused)
        if yes + no < LEAST_MASS:
            return JudgeReply("unparsed", raw, usage=usage)
        return JudgeReply("ok", raw, read_score(yes / (yes + no), self.threshold), usage)

    def _next_logits(self, ids: list[int], shared: int) -> tuple[torch.Tensor, int]:
        """The logits of the next token, and how many tokens came from the cache.

        The first `shared` tokens are the rubric, whose cache is kept from one case to the next.
        """
        if not self.can_resume or not shared:
            return self._forward(ids, use_cache=False), 0
        is_cached = ids[:shared] == self.prefix
        if not is_cached:
            cache = DynamicCache(config=self.model.config)
            self._extend(cache, ids[:shared])
            self.prefix, self.prefix_cache = ids[:shared], cache
        return self._extend(deepcopy(self.prefix_cache), ids[shared:]), shared * is_cached

    def _extend(self, cache: Any, ids: list[int]) -> torch.Tensor:
        for start in range(0, len(ids), CHUNK_TOKENS):
            chunk = ids[start : start + CHUNK_TOKENS]
            logits = self._forward(chunk, **{self.cache_name: cache}, use_cache=True)
        return logits

    def _forward(self, ids: list[int], **options: Any) -> torch.Tensor:
        inputs = torch.tensor([ids], device=self.model.device)
        return self.model(input_ids=inputs, **options, **self.last_only).logits[0, -1]

    def _first_tokens(self, word: str) -> list[int]:
        """The tokens with which the word can begin after the opening, in its usual spellings."""
        opening, found = self.tokenize(OPENING).ids, set()
        for spelling in (f" {word}", word, f" {word.title()}", word.title()):
            ids = self.tokenize(OPENING + spelling).ids
            if ids[: len(opening)] == opening and self.tokenizer.decode(ids[len(opening)]).strip():
                found.add(ids[len(opening)])
        return sorted(found)


def _frame(checkpoint: Checkpoint) -> tuple[str, str]:
    """The chat template's text before and after the user's message, with our reply begun."""
    with_system = [{"role": "system", "content": _SYSTEM}, {"role": "user", "content": _USER}]
    for messages in (with_system, [{"role": "user", "content": f"{_SYSTEM}\n\n{_USER}"}]):
        try:
            text = checkpoint.chat(messages, enable_thinking=False)
        except TemplateError:  # Some refuse a system message.
            continue
        before, user, after = text.partition(_USER)
        if user and _SYSTEM in before:
            if after.rstrip().endswith("<think>"):  # It cannot be switched off, so leave it empty.
                after = after.rstrip() + "\n\n</think>\n\n"
            return before, after + OPENING
    raise checkpoint.unfit("has a chat template that does not take a plain message")


class WritingJudge:
    """Has the model write its whole reply to a user's own prompt, greedily."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        checkpoint.check_that_it_chats()
        self.judge, self.tokenizer = checkpoint.judge, checkpoint.tokenizer
        self.window, self.tokenize = checkpoint.window, PlainTokenizer(checkpoint.tokenizer)
        frame = checkpoint.chat([{"role": "user", "content": _USER}])
        self.before, _, self.after = frame.partition(_USER)
        self.model = checkpoint.model(AutoModelForCausalLM, gpu_dtype="auto", gpu_device="auto")
        ends = self.model.generation_config.eos_token_id
        ends = ends if isinstance(ends, list) else [ends]
        self.ends = sorted({*ends, self.tokenizer.eos_token_id} - {None})

    def __call__(self, case: Case) -> JudgeReply:
        users_part = range(len(self.before), len(self.before) + len(case.user))
        ids = self.tokenize(self.before + case.user + self.after, users_part).ids
        if len(ids) > (limit := min(self.window - 1, self.judge.max_input_tokens or self.window)):
            return _too_long(ids, limit)
        prompt = torch.tensor([ids], device=self.model.device)
        written = self.model.generate(
            input_ids=prompt,
            attention_mask=torch.ones_like(prompt),
            max_new_tokens=min(self.judge.max_tokens or DEFAULT_MAX_TOKENS, self.window - len(ids)),
            do_sample=False,
            eos_token_id=self.ends,
            pad_token_id=self.ends[0],
        )[0, len(ids) :].tolist()
        usage = Usage(len(ids), len(written))
        if written[-1] not in self.ends:
            return JudgeReply("truncated", self.tokenizer.decode(written), usage=usage)
        reply = ReplyReader.of(self.judge).read(self.tokenizer.decode(written[:-1]), case.failures)
        return reply._replace(usage=usage)


def _too_long(ids: list[int], limit: int) -> JudgeReply:
    return JudgeReply(
        "too_long", f"The prompt has {len(ids):,} tokens, and the limit is {limit:,}."
    )
