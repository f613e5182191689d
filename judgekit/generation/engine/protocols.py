"""The protocols. Each lays a job out as a prefill and its rows, which the batch then works on."""

from dataclasses import dataclass

from torch import Tensor

from judgekit.generation.engine.chat import Chat, PromptLayout
from judgekit.generation.engine.compression import EndToEndRow
from judgekit.generation.engine.network import common_length
from judgekit.generation.engine.rows import ANSWER, TRACE, BatchRow, Prefill, TokenStream
from judgekit.generation.jobs import Completion, Job, TooLongError, Trace
from judgekit.generation.methods.base import FullKV, Quantization
from judgekit.generation.methods.specs import build_method, check_protocol


@dataclass(frozen=True)
class Protocols:
    """Lays out one job, for a model with this chat template and so many positions."""

    job: Job
    chat: Chat
    positions: int
    token_bytes: int = 0  # What one token takes in the cache.
    head_scores: Tensor | None = None

    def lay_out(self) -> Prefill:
        """Apply the protocol of the job's stage."""
        by_stage = {
            "traces": self._trace,
            "replay": self._replay,
            "rag": self._rag,
            "end_to_end": self._end_to_end,
        }
        return by_stage[self.job.stage]()

    def _trace(self) -> Prefill:
        """Write the reasoning trace with the full cache."""
        *tokens, last = self.chat.question(self.job.prompt)
        row = BatchRow(
            "the trace", FullKV(), len(tokens), len(tokens), [last], self._trace_stream()
        )

        def collect() -> None:
            self.job.traces = [self._read(row.stream)]

        return Prefill(self.job, tokens, [row], collect)

    def _replay(self) -> Prefill:
        """Compress the trace's cache in every way, and let each go on to an answer."""
        for spec in self.job.methods:
            if spec.end_to_end:
                raise ValueError(f"{spec.name} writes its own trace. Use end_to_end.")
        self.job.text_tokens = self.chat.text.count(self.job.text)
        layout = self.chat.replay(self.job.prompt, self.job.text)
        tail = len(layout.after) - 1 if self.job.decoding.protect_closing else 0
        return self.answers(layout, tail)

    def _rag(self) -> Prefill:
        """Compress the passages' cache before it has seen the question, as a stored one is."""
        for spec in self.job.methods:
            check_protocol(spec, "rag")
        return self.answers(self.chat.passages(self.job.prompt, self.job.text), is_stored=True)

    def _end_to_end(self) -> Prefill:
        """Let each method write its own trace, compressing as it goes, and then its answer."""
        *tokens, last = self.chat.question(self.job.prompt)

        def answer(trace: TokenStream, used: int) -> tuple[list[int], TokenStream]:
            closing = self.chat.closing(self.job.prompt, self.chat.text.decode(trace.tokens))
            return closing, self._answer_stream(used + len(closing))

        rows = []
        for spec in self.job.methods:
            if not spec.end_to_end and spec.family != "full_kv":
                raise ValueError(f"{spec.name} is not an end-to-end method. Use replay.")
            trace, end = self._trace_stream(), len(tokens)
            method = build_method(spec)
            rows.append(
                EndToEndRow(
                    spec.name, method, end + 1, end, [last], trace, trace=trace, answer=answer
                )
            )

        def collect() -> None:
            self.job.traces = [self._read(row.trace) for row in rows]
            self.job.completions = [self._completion(row, row.start) for row in rows]

        return Prefill(self.job, tokens, list(rows), collect)

    def answers(self, layout: PromptLayout, tail: int = 0, is_stored: bool = False) -> Prefill:
        """Give each method a row that answers after the span. Those that change nothing share one.

        The first `tail` tokens after the span are prefilled too, and protected. If the cache
        `is_stored`, quantization takes in what comes before the span.
        """
        tokens = layout.before + layout.span + layout.after[:tail]
        rows: dict[object, BatchRow] = {}
        keys: list[object] = []  # Of each method's row.
        for number, spec in enumerate(self.job.methods):
            method = build_method(spec)
            start = 0 if is_stored and isinstance(method, Quantization) else len(layout.before)
            key: object = number
            if not method.changes(len(tokens) - tail - start):
                key = "no_think" if spec.family == "no_think" else "full_kv"
            if key == "no_think":
                rows[key] = self._no_think_row(layout)
            elif key not in rows:
                stream = self._answer_stream(layout.length)
                rows[key] = BatchRow(
                    spec.name, method, start, len(tokens), layout.after[tail:], stream
                )
            keys.append(key)

        def completion(key: object) -> Completion:
            if key != "no_think":
                return self._completion(rows[key], len(layout.before) + tail)
            held = len(self.chat.no_think(self.job.prompt).before)
            return Completion(*self._read(rows[key].stream), 0.0, held * self.token_bytes)

        def collect() -> None:
            self.job.completions = [completion(key) for key in keys]

        return Prefill(self.job, tokens, list(rows.values()), collect, tail, self.head_scores)

    def trace_limit(self) -> int:
        """The most tokens that the trace may have. In a short context it leaves room to answer."""
        room = self._positions_left(self.chat.replay(self.job.prompt, "").length + 2)
        room -= min(self.job.decoding.max_answer_tokens, room // 2)
        return min(self.job.decoding.max_trace_tokens, room)

    def _no_think_row(self, layout: PromptLayout) -> BatchRow:
        """The row of no_think, which shares the others' prefill as far as the prompts agree."""
        own = self.chat.no_think(self.job.prompt)
        end = common_length(own.before, layout.before)
        stream = self._answer_stream(own.length)
        # Rows share pages only as far as all of them agree. If the template switches thinking off
        # in the system prompt, this row keeps apart, so that the others still share the question.
        start = end if 2 * end > len(layout.before) else 0
        return BatchRow("no_think", FullKV(), start, end, own.before[end:] + own.after, stream)

    def _trace_stream(self) -> TokenStream:
        return TokenStream(self.job.prompt.seed, TRACE, self.trace_limit(), self.chat.trace_stops)

    def _answer_stream(self, used: int) -> TokenStream:
        limit = min(self.job.decoding.max_answer_tokens, self._positions_left(used))
        return TokenStream(self.job.prompt.seed, ANSWER, limit, self.chat.answer_stops)

    def _positions_left(self, used: int) -> int:
        if used >= self.positions:
            raise TooLongError(
                f"The prompt for {self.job.prompt.opening} takes {used:,} tokens, which leaves no "
                f"room in the model's {self.positions:,} positions. Prompts are never cut: shorten "
                "it, or use a model with a longer context."
            )
        return self.positions - used

    def _read(self, stream: TokenStream) -> Trace:
        assert stream.stop_reason
        self.chat.check_written(stream.tokens)
        text = self.chat.text.decode(stream.tokens).strip()
        return Trace(text, len(stream.tokens), stream.stop_reason)

    def _completion(self, row: BatchRow, protected: int) -> Completion:
        return Completion(*self._read(row.stream), row.tokens_held - protected, row.cache_bytes)
