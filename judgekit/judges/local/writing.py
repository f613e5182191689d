"""The `transformers` judge with a user's own prompt: it writes its whole reply, greedily."""

import torch
from transformers import AutoModelForCausalLM

from judgekit.judges.local.models import Checkpoint
from judgekit.judges.local.tokens import PlainTokenizer
from judgekit.judges.prices import DEFAULT_MAX_TOKENS
from judgekit.judges.records import Case, Reply, Usage
from judgekit.judges.replies import Reading

_USER = "judgekit-user-text"


class WritingJudge:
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

    def __call__(self, case: Case) -> Reply:
        users_part = range(len(self.before), len(self.before) + len(case.user))
        ids = self.tokenize(self.before + case.user + self.after, users_part).ids
        if len(ids) > (limit := min(self.window - 1, self.judge.max_input_tokens or self.window)):
            return Reply(
                "too_long", f"The prompt has {len(ids):,} tokens, and the limit is {limit:,}."
            )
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
            return Reply("truncated", self.tokenizer.decode(written), usage=usage)
        reply = Reading.of(self.judge).read(self.tokenizer.decode(written[:-1]), case.failures)
        return reply._replace(usage=usage)
