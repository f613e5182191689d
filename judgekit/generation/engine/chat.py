"""Turn a question, a trace or passages into tokens, by the model's own chat template."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from jinja2 import TemplateError
from tokenizers import Tokenizer

from judgekit.errors import InputError
from judgekit.generation.engine.versions import WORDS
from judgekit.generation.jobs import Prompt, WrongProtocolError
from judgekit.thinking import THINK_CLOSE, THINK_OPEN

# Unicode sets these aside for a program's internal use.
_BREAK, _EDGE = "\ufdd0", "\ufdd1"
# Llama 3.2's and SmolLM3's templates would put in today's date. This one is what 3.1's has.
_DATE = datetime(2024, 7, 26)


class EscapingTokenizer:
    """Tokenizes so that users' text stays text, whatever control tokens it spells out.

    Control tokens are matched before text is normalized. So `escape` breaks up their spelling with
    a character that our copy of the tokenizer deletes as it normalizes.
    """

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        parts = json.loads(tokenizer.backend_tokenizer.to_str())
        for token in parts["added_tokens"]:
            token["normalized"] = False
        steps = [{"type": "Replace", "pattern": {"String": _BREAK}, "content": ""}]
        steps += filter(None, [parts["normalizer"]])
        parts["normalizer"] = {"type": "Sequence", "normalizers": steps}
        parts |= {"post_processor": None, "truncation": None, "padding": None}
        self._encoder = Tokenizer.from_str(json.dumps(parts))
        spellings = [one["content"] for one in parts["added_tokens"] if one["content"].strip()]
        self._control = re.compile(f"(?={'|'.join(map(re.escape, spellings)) or '(?!)'})(.)", re.S)

    def escape(self, text: str) -> str:
        return self._control.sub(rf"\1{_BREAK}", text.replace(_EDGE, "\ufffd"))

    def span(self, text: str) -> str:
        """Escape the text, and mark its two ends for `split`."""
        return _EDGE + self.escape(text) + _EDGE

    def encode(self, text: str) -> list[int]:
        return self._encoder.encode(text).ids

    def count(self, text: str) -> int:
        """The number of tokens in a user's text."""
        return len(self.encode(self.escape(text)))

    def split(self, text: str) -> tuple[list[int], list[int], list[int]]:
        """The tokens before, in and after the marked span. The text is tokenized as a whole."""
        before, span, after = text.split(_EDGE)
        encoding = self._encoder.encode(before + span + after)
        ids, offsets = encoding.ids, encoding.offsets
        start = sum(end <= len(before) for _, end in offsets)
        stop = sum(begin < len(before) + len(span) for begin, _ in offsets) if span else start
        return ids[:start], ids[start:stop], ids[stop:]

    def decode(self, tokens: Sequence[int]) -> str:
        return self._tokenizer.decode(
            list(tokens), skip_special_tokens=True, clean_up_tokenization_spaces=False
        )

    def spelled(self, tokens: Sequence[int], without_start: bool = False) -> str:
        """Decode with the control tokens, but optionally without the one that starts a text."""
        if without_start and tokens[0] == self._tokenizer.bos_token_id:
            tokens = tokens[1:]
        return self._tokenizer.decode(list(tokens), clean_up_tokenization_spaces=False)


class PromptLayout(NamedTuple):
    """`before` and `span` are prefilled. `after` is fed once the span has been compressed."""

    before: list[int]
    span: list[int]
    after: list[int]

    @property
    def length(self) -> int:
        return sum(map(len, self))


class Chat:
    """A model's prompts under each protocol, and the tokens at which it stops.

    A model that thinks writes its trace between think tags. Any other writes it as a first reply,
    and is then asked for its answer.
    """

    def __init__(self, tokenizer: Any, end_tokens: set[int], thinks: bool | None = None) -> None:
        """Unless `thinks` is given, the template tells whether the model does."""
        self._tokenizer = tokenizer
        self.text = EscapingTokenizer(tokenizer)
        usual = self._after_user_turn(None, enable_thinking=True)
        silenced = self._after_user_turn(None, enable_thinking=False)
        opens = usual.rstrip().endswith(THINK_OPEN)
        self._has_switch = THINK_CLOSE in silenced and THINK_CLOSE not in usual
        self.thinks = bool(thinks or opens or self._has_switch)
        if self.thinks and thinks is False:
            raise InputError(
                f"`thinks` is false, but the chat template of {tokenizer.name_or_path} makes it "
                "think. Take the setting out. The method no_think answers without a trace."
            )
        self._is_presumed_plain = thinks is None and not self.thinks
        self.answer_stops = self.trace_stops = end_tokens
        if self.thinks:
            closing = self.text.encode(THINK_CLOSE)
            if len(closing) != 1:
                raise InputError(f"{tokenizer.name_or_path} has no single token for {THINK_CLOSE}.")
            self.trace_stops = end_tokens | set(closing)

    def question(self, prompt: Prompt) -> list[int]:
        """The prompt, up to where the trace begins."""
        return self.text.encode(self._up_to_trace(prompt))

    def replay(self, prompt: Prompt, trace: str) -> PromptLayout:
        """The prompt with a finished trace as its span, up to where the answer begins."""
        span = self.text.span(trace)
        if self.thinks:
            return PromptLayout(
                *self.text.split(f"{self._up_to_trace(prompt)}{span}\n{THINK_CLOSE}\n\n")
            )
        turns = [("assistant", WORDS["opening"] + span), ("user", WORDS["follow_up"])]
        return PromptLayout(*self.text.split(self._render(prompt, turns)))

    def no_think(self, prompt: Prompt) -> PromptLayout:
        """The prompt for an answer without a trace. Its span is empty."""
        tokens = self.text.encode(self._without_thinking(prompt))
        return PromptLayout(tokens[:-1], [], tokens[-1:])

    def passages(self, prompt: Prompt, passages: str) -> PromptLayout:
        """The prompt with passages as its span, which come before the question."""
        asked = prompt._replace(user=WORDS["after_passages"] + prompt.user)
        return self.hidden_in(asked, "", passages.strip())

    def hidden_in(self, prompt: Prompt, before: str, span: str) -> PromptLayout:
        """A prompt whose user turn begins with `before` and `span`, answered without thinking."""
        lead = self.text.escape(before) + self.text.span(span)
        return PromptLayout(*self.text.split(self._without_thinking(prompt, lead)))

    def closing(self, prompt: Prompt, trace: str) -> list[int]:
        """The tokens that lead from a trace that is already in the cache to the answer."""
        if self.thinks:
            return self.text.encode(("" if trace.endswith("\n") else "\n") + f"{THINK_CLOSE}\n\n")
        return self.replay(prompt, "x").after

    def check_written(self, tokens: list[int]) -> None:
        """Refuse think tags from a model that, by its template, was taken not to think."""
        if self._is_presumed_plain:
            self.check_text(self._tokenizer.decode(tokens, skip_special_tokens=False))

    def check_text(self, written: str) -> None:
        if self._is_presumed_plain and (THINK_OPEN in written or THINK_CLOSE in written):
            raise WrongProtocolError(
                f"{self._tokenizer.name_or_path} wrote a think tag, but its chat template has "
                "none, so it was prompted as an instruct model. Under [generation], set "
                "`thinks = true` if it is a reasoning model, or `thinks = false` to keep such "
                "tags as text."
            )

    def _up_to_trace(self, prompt: Prompt) -> str:
        text = self._render(prompt)
        if not self.thinks:
            return text + WORDS["opening"]
        if self._has_switch and THINK_CLOSE in self._after_user_turn(prompt.system, True):
            raise InputError(
                f"The task's system prompt switches off the thinking of "
                f"{self._tokenizer.name_or_path}, so there is no trace to compress. Take the "
                "switch, such as /no_think, out of it. The method no_think answers without a trace."
            )
        return _outside_thought(text) + f"{THINK_OPEN}\n"

    def _without_thinking(self, prompt: Prompt, lead: str = "") -> str:
        """Switch thinking off in the template's own way, or else give the model an empty trace."""
        text = self._render(prompt, lead=lead, enable_thinking=not self._has_switch)
        if not self.thinks:
            return text
        if self._has_switch and THINK_CLOSE in self._after_user_turn(prompt.system, False):
            return text
        return _outside_thought(text) + f"{THINK_OPEN}\n\n{THINK_CLOSE}\n\n"

    def _after_user_turn(self, system: str | None, enable_thinking: bool) -> str:
        """What the template puts between the user's words and the model's.

        Only this part tells whether the model thinks: a system prompt may merely explain the tags.
        """
        text = self._render(Prompt("?", 0, system), lead=_EDGE, enable_thinking=enable_thinking)
        return text.rpartition(_EDGE)[2]

    def _render(
        self,
        prompt: Prompt,
        turns: list[tuple[str, str]] | None = None,
        lead: str = "",
        enable_thinking: bool = True,
    ) -> str:
        system = [("system", self.text.escape(prompt.system))] if prompt.system else []
        messages = [*system, ("user", lead + self.text.escape(prompt.user)), *(turns or [])]
        try:
            return self._tokenizer.apply_chat_template(
                [{"role": role, "content": content} for role, content in messages],
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=enable_thinking,
                date_string="26 Jul 2024",
                chat_template=with_fixed_date(self._tokenizer.get_chat_template(), _DATE),
            )
        except TemplateError as error:
            raise InputError(
                f"The chat template of {self._tokenizer.name_or_path} refused the prompt: {error}"
            ) from None


def with_fixed_date(template: str, date: datetime) -> str:
    """The chat template, with a `strftime_now` of its own that always gives this date."""
    fields = "".join(f"|replace('%{code}', '{date:%{code}}')" for code in "aAbBdHmMSyY")
    return "{% macro strftime_now(form) %}{{ form" + fields + " }}{% endmacro %}{{ '' }}" + template


def _outside_thought(text: str) -> str:
    """Remove the think tag with which some templates end their prompt."""
    return text.rstrip().removesuffix(THINK_OPEN) if text.rstrip().endswith(THINK_OPEN) else text
