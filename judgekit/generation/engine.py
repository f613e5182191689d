"""One model, and everything that a study asks of it."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import psutil
import torch
from torch import Tensor

from judgekit.errors import InputError, quoted
from judgekit.generation import head_calibration, loading
from judgekit.generation.chat import Chat
from judgekit.generation.decoding import OnTokens
from judgekit.generation.memory import Batches
from judgekit.generation.names import MethodSpec, check_protocol
from judgekit.generation.network import Network
from judgekit.generation.records import Completion, Decoding, Prompt, Trace
from judgekit.generation.writer import Writer


class Engine:
    def __init__(
        self, model: Any, tokenizer: Any, revision: str, thinks: bool | None = None
    ) -> None:
        loading.check_architecture(model.config, model.name_or_path or "The model")
        self.revision = revision
        self.hardware = loading.hardware_of(model)
        self.dtype = str(model.dtype).removeprefix("torch.")
        self.positions = loading.positions_of(model.config)
        self.head_scores: list[list[float]] | None = None
        self.network = Network(model)
        ends = model.generation_config.eos_token_id
        ends = set(ends) if isinstance(ends, list) else {ends}
        ends = (ends | {tokenizer.eos_token_id}) - {None}
        self.chat = Chat(tokenizer, ends, thinks)
        self._batches = defaultdict[str, Batches](Batches)  # Each kind of work has its own size.
        for gpu in loading.gpus_of(model):
            torch.cuda.reset_peak_memory_stats(gpu)

    @classmethod
    def load(
        cls,
        model: str,
        *,
        revision: str | None = None,
        device: str | None = None,
        dtype: str | None = None,
        thinks: bool | None = None,
    ) -> Self:
        """`model` is a hub name or a folder. It goes on all visible GPUs, or else on the CPU."""
        network, tokenizer, found = loading.load_model(str(model), revision, device, dtype)
        return cls(network, tokenizer, found, thinks)

    def peak_bytes(self) -> int:
        """The most held on its GPUs since it was loaded, or without any, in the process's RAM."""
        if gpus := loading.gpus_of(self.network.model):
            return sum(map(torch.cuda.max_memory_allocated, gpus))
        if sys.platform == "win32":
            return psutil.Process().memory_info().peak_wset
        import resource

        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return peak if sys.platform == "darwin" else peak * 1024

    def count_tokens(self, text: str) -> int:
        return len(self.chat.text.encode(self.chat.text.escape(text)))

    def write_traces(
        self, prompts: Sequence[Prompt], decoding: Decoding, on_tokens: OnTokens = None
    ) -> list[Trace]:
        return self._batches["traces"].run(
            prompts,
            self._writer(decoding, on_tokens).traces,
            lambda prompt: f"the trace for {quoted(prompt.user, 40)}",
        )

    def replay(
        self,
        prompt: Prompt,
        trace_text: str,
        methods: Sequence[MethodSpec],
        decoding: Decoding,
        on_tokens: OnTokens = None,
    ) -> list[Completion]:
        """Compress the trace's cache in every way, and let each go on to an answer."""
        for spec in methods:
            if spec.end_to_end:
                raise ValueError(f"{spec.name} writes its own trace. Use end_to_end.")
        writer = self._writer(decoding, on_tokens, methods)
        layout = self.chat.replay(prompt, trace_text)
        answer = partial(writer.answers, prompt, layout)
        return self._batches["answers"].run(methods, answer, _name)

    def answer_from_passages(
        self,
        prompt: Prompt,
        passages_text: str,
        methods: Sequence[MethodSpec],
        decoding: Decoding,
        on_tokens: OnTokens = None,
    ) -> list[Completion]:
        """The cache is compressed before it has seen the question, as a stored one would be."""
        for spec in methods:
            check_protocol(spec, "rag")
        writer = self._writer(decoding, on_tokens, methods)
        layout = self.chat.passages(prompt, passages_text)
        return self._batches["answers"].run(
            methods, lambda some: writer.answers(prompt, layout, some, is_stored=True), _name
        )

    def end_to_end(
        self,
        prompt: Prompt,
        methods: Sequence[MethodSpec],
        decoding: Decoding,
        on_tokens: OnTokens = None,
    ) -> list[tuple[Trace, Completion]]:
        """Each method writes its own trace, compressing as it goes, and then its answer."""
        for spec in methods:
            if not spec.end_to_end and spec.family != "full_kv":
                raise ValueError(f"{spec.name} is not an end-to-end method. Use replay.")
        writer = self._writer(decoding, on_tokens)
        return self._batches["end_to_end"].run(methods, partial(writer.end_to_end, prompt), _name)

    def calibrate_heads(self) -> list[list[float]]:
        """HeadKV's score for each query head of each layer."""
        return Batches().run(
            ["HeadKV's calibration"],
            lambda _: [head_calibration.calibrate(self.network, self.chat)],
            str,
        )[0]

    def _writer(
        self, decoding: Decoding, on_tokens: OnTokens, methods: Sequence[MethodSpec] = ()
    ) -> Writer:
        needs_scores = any(spec.needs_head_scores for spec in methods)
        scores = self._checked_head_scores() if needs_scores else None
        return Writer(self.network, self.chat, self.positions, decoding, on_tokens, scores)

    def _checked_head_scores(self) -> Tensor:
        if self.head_scores is None:
            self.head_scores = self.calibrate_heads()
        scores = torch.tensor(self.head_scores, dtype=torch.float64)
        layers, heads = self.network.layers, self.network.query_heads
        key_heads = self.network.model.config.num_key_value_heads
        if scores.shape not in ((layers, heads), (layers, key_heads)):
            raise InputError(
                f"The head scores are for {len(scores)} layers of {scores.shape[-1]} heads, but "
                f"the model has {layers} layers of {heads}."
            )
        if scores.min() == scores.max():
            raise InputError("Every head has the same score, which would make headkv snapkv.")
        return scores


def _name(spec: MethodSpec) -> str:
    return quoted(spec.name)
