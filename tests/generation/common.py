"""What the engine's tests share."""

import torch

from judgekit.generation.engine.batch import ContinuousBatch
from judgekit.generation.engine.model import Engine
from judgekit.generation.jobs import Decoding, Job, Prompt
from judgekit.generation.methods import FAMILIES, Eviction
from judgekit.generation.methods.specs import parse_method

EVICTING = [name for name, kind in FAMILIES.items() if issubclass(kind, Eviction)]
HEAD_SCORES = [[9, 3, 0, 1, 0, 1], [0, 0, 0, 0, 0, 2], [1, 1, 0, 4, 1, 1]]

PROMPT = Prompt("How many legs have three hens?", seed=1)
TRACE = "Each hen has two legs, and there are three hens. So I multiply 2 by 3, which gives 6."
GREEDY = Decoding(temperature=0, top_p=1, top_k=0, max_trace_tokens=40, max_answer_tokens=12)
SAMPLED = Decoding(temperature=1.5, top_p=0.95, top_k=20, max_trace_tokens=40, max_answer_tokens=12)


def lay_out(engine, stage, prompt, decoding, methods=(), text=""):
    return engine.protocols(Job(stage, prompt, decoding, list(methods), text)).lay_out()


class DirectEngine(Engine):
    """An engine that runs a few jobs to their end in one call, with no study around it."""

    def run(self, prefills, decoding, on_tokens=None):
        """Each job's traces and completions, in order. A job's error is raised."""
        batch = ContinuousBatch(self.network, decoding)
        for prefill in prefills:
            batch.add(prefill)
        while not batch.is_empty:
            written = batch.step()
            if on_tokens:
                on_tokens(written)
        for job in batch.take_finished():
            if job.error:
                raise job.error
        return [(prefill.job.traces, prefill.job.completions) for prefill in prefills]

    def write_traces(self, prompts, decoding, on_tokens=None):
        prefills = [lay_out(self, "traces", prompt, decoding) for prompt in prompts]
        return [trace for (trace,), _ in self.run(prefills, decoding, on_tokens)]

    def replay(self, prompt, trace, methods, decoding):
        return self._run_one("replay", prompt, decoding, methods, trace).completions

    def answer_from_passages(self, prompt, passages, methods, decoding):
        return self._run_one("rag", prompt, decoding, methods, passages).completions

    def end_to_end(self, prompt, methods, decoding):
        job = self._run_one("end_to_end", prompt, decoding, methods)
        return list(zip(job.traces, job.completions, strict=True))

    def _run_one(self, stage, prompt, decoding, methods, text=""):
        prefill = lay_out(self, stage, prompt, decoding, methods, text)
        self.run([prefill], decoding)
        return prefill.job


def specs(*names, **options):
    return [parse_method(name, options) for name in names]


def generated(model, tokenizer, tokens, count, can_stop=False):
    """transformers' own greedy text."""
    ids = torch.tensor([tokens], device=model.device)
    output = model.generate(
        ids,
        attention_mask=torch.ones_like(ids),
        max_new_tokens=count,
        do_sample=False,
        pad_token_id=0,
        **{} if can_stop else {"eos_token_id": None},
    )
    return tokenizer.decode(output[0, len(tokens) :], skip_special_tokens=True).strip()


def joined(layout):
    return [*layout.before, *layout.span, *layout.after]
