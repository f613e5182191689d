"""The `transformers` judge, which is a chat model."""

import json
import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable
from copy import deepcopy
from inspect import signature
from itertools import takewhile
from typing import Any, NamedTuple

import torch
from jinja2 import TemplateError
from transformers import AutoModelForCausalLM, DynamicCache

from judgekit.config.judges import JudgeConfig
from judgekit.judges.cost import DEFAULT_MAX_TOKENS
from judgekit.judges.local.models import Checkpoint, PlainTokenizer, guarded, probabilities
from judgekit.judges.prompts import CHOICES
from judgekit.judges.reading import FIELDS, ReplyReader, read_odds
from judgekit.judges.records import Case, JudgeReply, Usage
from judgekit.ratings import BINARY, Scale

LEAST_MASS = 0.1  # With less on all answers together, the model meant to say something else.
CHUNK_TOKENS = 4096  # Bounds the attention mask of a long text.

_SYSTEM, _USER = "judgekit-system-text", "judgekit-user-text"
_PLAIN_LAYERS = {"full_attention", "sliding_attention"}


class Answer(NamedTuple):
    """A level as the model can give it, with the tokens of each of its spellings."""

    value: float
    spellings: set[tuple[int, ...]]


def load(judge: JudgeConfig, scale: Scale = BINARY) -> Callable[[Case], JudgeReply]:
    """Load the model, and return the function that judges one case."""
    checkpoint = Checkpoint(judge)
    ask = WritingJudge(checkpoint) if judge.writes_freely else CausalJudge(checkpoint, scale)
    return guarded(ask, checkpoint.revision)


class CausalJudge:
    """Begins the model's reply to our prompt, and reads its odds of going on with each level."""

    def __init__(self, checkpoint: Checkpoint, scale: Scale = BINARY) -> None:
        config, self.tokenizer = checkpoint.config, checkpoint.tokenizer
        checkpoint.check_that_it_chats()
        self.scale, self.opening = scale, f'{{"{FIELDS[scale.kind]}":'
        self.before, after = _frame(checkpoint)
        self.after, self.tokenize = after + self.opening, PlainTokenizer(self.tokenizer)
        self.lead_in, self.answers = self._answers()
        spelled = [tokens for one in self.answers.values() for tokens in one.spellings]
        has_all = all(one.spellings for one in self.answers.values())
        if not has_all or len(set(spelled)) < len(spelled):
            raise checkpoint.unfit(f"has no tokens that tell {' from '.join(self.answers)}")
        # A grade such as 10 may take several tokens, and begin like another.
        self.continuations = defaultdict[tuple[int, ...], set[int]](set)
        for tokens in spelled:
            for at, token in enumerate(tokens):
                self.continuations[tokens[:at]].add(token)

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
        ids += self.lead_in
        if len(ids) + max(map(len, self.continuations)) > self.limit:
            return _too_long(ids, self.limit)
        shared = bisect_right(ends, len(before))
        logits, reused = self._next_logits(ids, shared)
        after: dict[tuple[int, ...], torch.Tensor] = {(): probabilities(logits)}
        for begun in filter(None, self.continuations):
            after[begun] = probabilities(self._next_logits([*ids, *begun], shared)[0])
        odds = {
            word: sum(self._probability(tokens, after) for tokens in sorted(answer.spellings))
            for word, answer in self.answers.items()
        }
        raw = json.dumps(odds | {"likeliest": self.tokenizer.decode([int(after[()].argmax())])})
        usage = Usage(input=len(ids), output=1, cache_read=reused)
        if sum(odds.values()) < LEAST_MASS:
            return JudgeReply("unparsed", raw, usage=usage)
        by_value = {answer.value: odds[word] for word, answer in self.answers.items()}
        return JudgeReply("ok", raw, read_odds(by_value, self.scale, self.threshold), usage)

    def _probability(
        self, tokens: tuple[int, ...], after: dict[tuple[int, ...], torch.Tensor]
    ) -> float:
        """That of writing these tokens, and not going on to another level that begins with them."""
        written = math.prod(after[tokens[:at]][token].item() for at, token in enumerate(tokens))
        going_on = sum(after[tokens][token].item() for token in self.continuations.get(tokens, ()))
        return written * (1 - going_on)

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

    def _answers(self) -> tuple[list[int], dict[str, Answer]]:
        """The tokens with which every answer begins, such as a quote, and the rest of each."""
        if self.scale.is_binary:
            return [], {"true": self._truth("true", 1.0), "false": self._truth("false", 0.0)}
        form = " {}" if self.scale.is_graded else ' "{}'
        values = {CHOICES.get(name, name): value for name, value in self.scale.levels}
        tokens = {word: self._after_the_opening(form.format(word)) for word in values}
        places = zip(*(own[:-1] for own in tokens.values()), strict=False)
        lead_in = [same[0] for same in takewhile(lambda place: len(set(place)) == 1, places)]
        return lead_in, {
            word: Answer(values[word], {own[len(lead_in) :]} - {()}) for word, own in tokens.items()
        }

    def _truth(self, word: str, value: float) -> Answer:
        """True or false, by the first token of each of its usual spellings."""
        spellings = (f" {word}", word, f" {word.title()}", word.title())
        first = {self._after_the_opening(spelling)[:1] for spelling in spellings}
        return Answer(value, {tokens for tokens in first if self.tokenizer.decode(tokens).strip()})

    def _after_the_opening(self, text: str) -> tuple[int, ...]:
        """The text's tokens, or none if it would merge with the opening's last one."""
        opening, ids = self.tokenize(self.opening).ids, self.tokenize(self.opening + text).ids
        return tuple(ids[len(opening) :]) if ids[: len(opening)] == opening else ()


def _frame(checkpoint: Checkpoint) -> tuple[str, str]:
    """The chat template's text before and after the user's message."""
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
            return before, after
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
        reader = ReplyReader.of(self.judge, case.scale)
        reply = reader.read(self.tokenizer.decode(written[:-1]), case.failures)
        return reply._replace(usage=usage)


def _too_long(ids: list[int], limit: int) -> JudgeReply:
    return JudgeReply(
        "too_long", f"The prompt has {len(ids):,} tokens, and the limit is {limit:,}."
    )
