"""One loaded model, the worker that runs jobs on it, and HeadKV's calibration."""

import sys
import time
from functools import partial
from typing import Any, Self

import psutil
import torch
from torch import Tensor

from judgekit.errors import InputError
from judgekit.generation.engine import hardware, loading
from judgekit.generation.engine.batch import ContinuousBatch
from judgekit.generation.engine.chat import Chat
from judgekit.generation.engine.memory import MORE_MEMORY, is_out_of_memory
from judgekit.generation.engine.network import Network
from judgekit.generation.engine.protocols import Protocols
from judgekit.generation.engine.versions import NEEDLES
from judgekit.generation.jobs import (
    Decoding,
    HeadScores,
    Job,
    Prompt,
    TooLongError,
    without_traceback,
)
from judgekit.generation.methods.layer import Layer
from judgekit.generation.workers.interface import OnProgress, Turn

_TURN_SECONDS = 1  # Then a worker asks whether new jobs are ready.


class Engine:
    """A model with its chat template, and what is recorded of it with each output."""

    def __init__(
        self, model: Any, tokenizer: Any, revision: str, thinks: bool | None = None
    ) -> None:
        loading.check_architecture(model.config, model.name_or_path or "The model")
        self.revision = revision
        self.hardware = hardware.hardware_of(model)
        self.dtype = str(model.dtype).removeprefix("torch.")
        self.positions = loading.positions_of(model.config)
        self.head_scores: HeadScores | None = None
        self.network = Network(model)
        self.chat = loading.chat_of(tokenizer, model.generation_config, thinks)
        for gpu in hardware.gpus_of(model):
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
        gpu_share: float = 1,
    ) -> Self:
        """Load a hub name or a folder, by default on all visible GPUs, or else on the CPU."""
        network, tokenizer, found = loading.load_model(
            str(model), revision, device, dtype, gpu_share
        )
        engine = cls(network, tokenizer, found, thinks)
        engine.network.share = gpu_share
        return engine

    def peak_bytes(self) -> int:
        """The peak memory of its GPUs since it was loaded, or without any, of the process."""
        if gpus := hardware.gpus_of(self.network.model):
            return sum(map(torch.cuda.max_memory_allocated, gpus))
        if sys.platform == "win32":
            return psutil.Process().memory_info().peak_wset
        import resource

        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return peak if sys.platform == "darwin" else peak * 1024

    def protocols(self, job: Job) -> Protocols:
        """Prepare to lay the job out. Heads are calibrated now if it needs scores and has none."""
        if job.head_scores:
            self.head_scores = job.head_scores
        needs_scores = any(spec.needs_head_scores for spec in job.methods)
        scores = self._checked_head_scores() if needs_scores else None
        return Protocols(job, self.chat, self.positions, self.network.token_bytes, scores)

    def calibrate_heads(self) -> HeadScores:
        """Measure HeadKV's score for each query head of each layer."""
        try:
            with torch.inference_mode():
                return _head_scores(self.network, self.chat)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
        raise TooLongError(f"Out of memory on HeadKV's calibration. Free some, {MORE_MEMORY}.")

    def _checked_head_scores(self) -> Tensor:
        if self.head_scores is None:
            self.head_scores = self.calibrate_heads()
        scores = torch.tensor(self.head_scores, dtype=torch.float64)
        layers, heads = self.network.layers, self.network.query_heads
        if scores.shape not in ((layers, heads), (layers, self.network.heads)):
            raise InputError(
                f"The head scores are for {len(scores)} layers of {scores.shape[-1]} heads, but "
                f"the model has {layers} layers of {heads}."
            )
        if scores.min() == scores.max():
            raise InputError("Every head has the same score, which would make headkv snapkv.")
        return scores


class EngineWorker:
    """Runs jobs on an engine. Many share its batch, and one that fails spares the others."""

    def __init__(self, engine: Engine, sampling: Decoding, most_jobs: int | None) -> None:
        self.engine = engine
        self.batch = ContinuousBatch(engine.network, sampling, most_jobs)
        self._numbers: dict[Job, int] = {}

    def turn(self, jobs: dict[int, Job], report: OnProgress) -> Turn:
        """Take on new jobs, and decode until one is finished or it is time to ask for more."""
        engine, finished = self.engine, []
        self.batch.on_tokens = report
        for number, job in jobs.items():
            self._numbers[job] = number
            try:
                if job.stage == "calibration":
                    start = time.perf_counter()
                    job.head_scores = engine.calibrate_heads()
                    job.seconds = time.perf_counter() - start
                    finished.append(job)
                else:
                    self.batch.add(engine.protocols(job).lay_out())
            except InputError as error:
                job.error = without_traceback(error)
                finished.append(job)
        finished += self.batch.take_finished()
        start, is_filling = time.monotonic(), bool(jobs) and self.batch.has_room
        while not (finished or is_filling or self.batch.is_empty):
            self.batch.step()
            finished = self.batch.take_finished()
            if time.monotonic() - start > _TURN_SECONDS:
                break
        for job in finished:
            job.revision, job.dtype, job.hardware = engine.revision, engine.dtype, engine.hardware
            job.peak_bytes = engine.peak_bytes()
        return Turn({self._numbers.pop(job): job for job in finished}, self.batch.has_room)


def _head_scores(network: Network, chat: Chat) -> HeadScores:
    """HeadKV's retrieval-reasoning scores: how far each head attends to an answer in filler.

    The right reply is fed, not sampled, so that a weak model is measured on it too.
    """
    scores = torch.zeros(network.layers, network.query_heads, dtype=torch.float64)
    filler = NEEDLES["filler"]
    for needle in NEEDLES["needles"]:
        place = round(needle["depth"] * len(filler))
        lead = " ".join([*filler[:place], needle["before"]])
        rest = " ".join([".", *filler[place:]]) + "\n\n" + needle["question"]
        before, answer, after = chat.hidden_in(Prompt(rest, 0), lead, needle["answer"])
        tokens = [*before, *answer, *after, *chat.text.encode(needle["reply"]), *answer[:-1]]
        network.prefill(
            tokens,
            partial(_add_attention_to_answer, scores, slice(len(before), len(before + answer))),
        )
    return (scores / len(NEEDLES["needles"])).tolist()


def _add_attention_to_answer(
    scores: Tensor,
    answer: slice,
    index: int,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    scaling: float,
) -> None:
    """At each step of the reply, add up those of the largest weights that fall on the answer."""
    length = answer.stop - answer.start
    layer = Layer(queries, keys, values, 0, index, len(scores), scaling=scaling)
    weights, tokens = layer.logits(length).softmax(-1).flatten(0, 1).topk(length)
    on_answer = (tokens >= answer.start) & (tokens < answer.stop)
    scores[index] += (weights * on_answer).sum((1, 2)).cpu() / length
