"""The protocols, each for a batch that is assumed to fit in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import torch
from torch import Tensor

from judgekit.errors import quoted
from judgekit.generation.cache import Block, blocks_by_shape
from judgekit.generation.chat import Chat, Layout
from judgekit.generation.compression import Row, prefill_rows
from judgekit.generation.decoding import ANSWER, TRACE, OnTokens, Stream, decode
from judgekit.generation.live import LiveBlock
from judgekit.generation.methods import Quantization
from judgekit.generation.methods.controls import FullKV
from judgekit.generation.names import MethodSpec, build_method
from judgekit.generation.network import Network
from judgekit.generation.records import Completion, Decoding, Prompt, TooLongError, Trace


@dataclass(frozen=True)
class Writer:
    network: Network
    chat: Chat
    positions: int
    decoding: Decoding
    on_tokens: OnTokens
    head_scores: Tensor | None

    def traces(self, prompts: Sequence[Prompt]) -> list[Trace]:
        streams = [self._trace_stream(prompt) for prompt in prompts]
        questions = [self.chat.question(prompt) for prompt in prompts]
        caches = [self._whole(question[:-1]).cache for question in questions]
        block = Block(list(range(len(prompts))), caches, [len(one) - 1 for one in questions])
        last = torch.tensor([question[-1:] for question in questions], device=self.network.device)
        self._decode([block], self.network.step([block], last), streams, self.chat.trace_stops)
        return [self._trace(stream) for stream in streams]

    def answers(
        self, prompt: Prompt, layout: Layout, specs: Sequence[MethodSpec], is_stored: bool = False
    ) -> list[Completion]:
        """If the cache `is_stored`, quantization takes in what comes before the span too."""
        rows: dict[int, Row] = {}
        numbers: list[int] = []  # The row of each method.
        shared: dict[str, int] = {}  # Methods that would change nothing share Full-KV's row.
        for spec in specs:
            method, number = build_method(spec), len(rows)
            start = 0 if is_stored and isinstance(method, Quantization) else len(layout.before)
            if not method.changes(len(layout.before + layout.span) - start):
                same_as = "no_think" if spec.family == "no_think" else "full_kv"
                number = shared.setdefault(same_as, number)
            rows.setdefault(number, Row(spec.name, method, start))
            numbers.append(number)

        batches = []
        if "no_think" in shared:
            own, number = self.chat.no_think(prompt), shared["no_think"]
            rows[number].start = len(own.before)
            batches.append((own, {number: rows[number]}))
        if with_span := {n: row for n, row in rows.items() if n != shared.get("no_think")}:
            batches.append((layout, with_span))
        lengths = {n: own.length for own, some in batches for n in some}
        streams = {n: self._answer_stream(prompt, length) for n, length in lengths.items()}
        blocks, logits = zip(*(self.start(*batch) for batch in batches), strict=True)
        in_order = [streams[number] for number in rows]
        self._decode([*chain(*blocks)], torch.cat(logits), in_order, self.chat.answer_stops)
        return [self._completion(streams[number], rows[number]) for number in numbers]

    def start(self, layout: Layout, rows: dict[int, Row]) -> tuple[list[Block], Tensor]:
        """Prefill, compress, and feed what follows. The logits are in the blocks' order."""
        prefill_rows(self.network, layout, list(rows.values()), self.head_scores)
        caches = {number: row.cache for number, row in rows.items()}
        blocks = blocks_by_shape(caches, len(layout.before + layout.span))
        return blocks, self.network.feed(blocks, layout.after)

    def end_to_end(
        self, prompt: Prompt, specs: Sequence[MethodSpec]
    ) -> list[tuple[Trace, Completion]]:
        traces = [self._trace_stream(prompt) for _ in specs]
        question = self.chat.question(prompt)
        cache = self._whole(question[:-1]).cache
        rows = [Row(spec.name, build_method(spec), len(question), list(cache)) for spec in specs]
        blocks = [LiveBlock(number, row, len(question) - 1) for number, row in enumerate(rows)]
        del cache
        logits = self.network.feed(blocks, question[-1:])
        for block in blocks:
            block.is_compressing = True
        self._decode(blocks, logits, traces, self.chat.trace_stops)

        firsts = []
        for block, trace in zip(blocks, traces, strict=True):
            if trace.stop_reason == "length":  # Its last token has not been fed.
                self.network.feed([block], trace.tokens[-1:])
            block.end_trace()
            closing = self.chat.closing(prompt, self.chat.text.decode(trace.tokens))
            firsts.append(self.network.feed([block], closing))
        answers = [self._answer_stream(prompt, block.positions[0]) for block in blocks]
        self._decode(blocks, torch.cat(firsts), answers, self.chat.answer_stops)
        return [
            (self._trace(trace), self._completion(answer, row))
            for trace, answer, row in zip(traces, answers, rows, strict=True)
        ]

    def _whole(self, tokens: list[int]) -> Row:
        row = Row("full_kv", FullKV(), len(tokens))
        prefill_rows(self.network, Layout(tokens, [], []), [row])
        return row

    def _decode(
        self, blocks: Sequence[Block], logits: Tensor, streams: list[Stream], stops: set[int]
    ) -> None:
        decode(self.network, blocks, logits, streams, self.decoding, stops, self.on_tokens)

    def _trace_stream(self, prompt: Prompt) -> Stream:
        """Where the model's positions are short, the trace leaves room for an answer."""
        room = self._room(prompt, self.chat.replay(prompt, "").length + 2)
        room -= min(self.decoding.max_answer_tokens, room // 2)
        return Stream.seeded(prompt.seed, TRACE, min(self.decoding.max_trace_tokens, room))

    def _answer_stream(self, prompt: Prompt, used: int) -> Stream:
        limit = min(self.decoding.max_answer_tokens, self._room(prompt, used))
        return Stream.seeded(prompt.seed, ANSWER, limit)

    def _room(self, prompt: Prompt, used: int) -> int:
        if used >= self.positions:
            raise TooLongError(
                f"The prompt for {quoted(prompt.user, 40)} takes {used:,} tokens, which leaves no "
                f"room in the model's {self.positions:,} positions. Prompts are never cut: shorten "
                "it, or use a model with a longer context."
            )
        return self.positions - used

    def _trace(self, stream: Stream) -> Trace:
        self.chat.check_written(stream.tokens)
        text = self.chat.text.decode(stream.tokens).strip()
        return Trace(text, len(stream.tokens), stream.stop_reason)

    def _completion(self, stream: Stream, row: Row) -> Completion:
        return Completion(*self._trace(stream), row.tokens_kept, row.cache_bytes)
