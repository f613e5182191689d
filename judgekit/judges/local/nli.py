"""The `nli` judge: an output is as faithful as its least supported sentence."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from transformers import AutoModelForSequenceClassification

from judgekit.config.judges import JudgeConfig
from judgekit.errors import listed, quoted
from judgekit.judges.local.claims import breaks_of, claims_of, premises
from judgekit.judges.local.models import Checkpoint, PlainTokenizer, guarded, probabilities
from judgekit.judges.reading import read_score
from judgekit.judges.records import Case, JudgeReply, Usage
from judgekit.ratings import BINARY, Scale

GPU_BATCH_TOKENS = 16_384
CPU_BATCH_TOKENS = 256  # Larger batches are no faster there.


@dataclass
class Claim:
    """One sentence of an output, with the support that has been found for it."""

    text: str
    ids: list[int]
    untried: list[tuple[int, ...]]  # Windows, the most promising first.
    support: float = 0.0  # The best so far.


def load(judge: JudgeConfig, scale: Scale = BINARY) -> Callable[[Case], JudgeReply]:
    """Load the model, and return the function that judges one case."""
    assert scale.is_binary  # `sets.set_for` has refused any other.
    checkpoint = Checkpoint(judge)
    return guarded(EntailmentJudge(checkpoint), checkpoint.revision)


class EntailmentJudge:
    """Scores each claim by its best premise, and the output by its weakest claim."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.entailment, self.size = _entailment_index(checkpoint), _window_size(checkpoint)
        self.tokenizer, self.threshold = checkpoint.tokenizer, checkpoint.judge.threshold
        self.tokenize = PlainTokenizer(self.tokenizer)
        self.example = self.tokenizer("a", "a")  # Shows how this model frames a pair.
        self.model = checkpoint.model(
            AutoModelForSequenceClassification, gpu_dtype="float32", gpu_device="cuda"
        )
        on_cpu = self.model.device.type == "cpu"
        self.batch_tokens = CPU_BATCH_TOKENS if on_cpu else GPU_BATCH_TOKENS

    def __call__(self, case: Case) -> JudgeReply:
        passages, ends = self.tokenize(case.context.strip())
        if not passages:
            return JudgeReply("error", "The output has no `context` to be checked against.")
        breaks, claims = breaks_of(case.context.strip(), ends), []
        for text in claims_of(case.output, case.question):
            ids = self.tokenize(text).ids
            room = self.size - len(ids) - self.example.sequence_ids().count(None)
            if room < self.size // 4 and room < len(passages):
                return JudgeReply(
                    "too_long",
                    f"A sentence of {len(ids):,} tokens leaves too little of the model's "
                    f"{self.size:,} for the passages: {quoted(text)}",
                )
            spans = premises(len(passages), breaks, room)
            parts = list(dict.fromkeys(tuple(passages[at.start : at.stop]) for at in spans))
            parts.sort(key=lambda part: -len(set(ids).intersection(part)) / len(part) ** 0.5)
            claims.append(Claim(text, ids, parts))
        if not claims:
            return JudgeReply("error", "The output has no words to check.")

        weakest, tokens = self._weakest(claims)
        score = weakest.support
        raw = json.dumps({"sentences": len(claims), "weakest": weakest.text, "entailment": score})
        reason = f"Weakest sentence of {len(claims)} (entailment {score:.3f}): {weakest.text}"
        return JudgeReply("ok", raw, read_score(score, self.threshold, reason), Usage(tokens))

    def _weakest(self, claims: list[Claim]) -> tuple[Claim, int]:
        """The least supported claim, and the tokens read to find it.

        More premises can only raise a claim's support, so only the lowest claim needs more.
        """
        pending, tokens = [(claim, claim.untried.pop(0)) for claim in claims], 0
        while pending:
            pairs = [self._pair(window, claim.ids) for claim, window in pending]
            for (claim, _), support in zip(pending, self._entailments(pairs), strict=True):
                claim.support = max(claim.support, support)
            tokens += sum(len(pair["input_ids"]) for pair in pairs)
            weakest = min(claims, key=lambda claim: claim.support)
            pending, room = [], self.batch_tokens
            while weakest.untried and room > 0:
                pending.append((weakest, weakest.untried.pop(0)))
                room -= len(pending[-1][1]) + len(weakest.ids)
        return weakest, tokens

    def _pair(self, premise: tuple[int, ...], hypothesis: list[int]) -> dict[str, list[int]]:
        """The example pair, with these tokens in place of its two texts."""
        texts = {0: list(premise), 1: hypothesis}
        pair: dict[str, list[int]] = {name: [] for name in self.example}
        for place, side in enumerate(self.example.sequence_ids()):
            ids = [self.example.input_ids[place]] if side is None else texts.pop(side, [])
            for name, values in pair.items():
                values += ids if name == "input_ids" else [self.example[name][place]] * len(ids)
        return pair

    def _entailments(self, pairs: list[dict[str, list[int]]]) -> list[float]:
        """Each pair's probability of entailment. Pairs of like length are batched together."""
        lengths = [len(pair["input_ids"]) for pair in pairs]
        found: dict[int, float] = {}
        order = sorted(range(len(pairs)), key=lambda number: -lengths[number])
        while order:
            count = max(1, self.batch_tokens // lengths[order[0]])
            batch, order = order[:count], order[count:]
            inputs = self.tokenizer.pad([pairs[n] for n in batch], return_tensors="pt")
            logits = self.model(**inputs.to(self.model.device)).logits
            found |= zip(batch, probabilities(logits)[:, self.entailment].tolist(), strict=True)
        return [found[number] for number in range(len(pairs))]


def _entailment_index(checkpoint: Checkpoint) -> int:
    labels = checkpoint.config.id2label
    found = [index for index, label in labels.items() if label.lower().startswith("entail")]
    if len(found) != 1 or len(labels) < 2:
        raise checkpoint.unfit(
            f"is not an entailment model. Its labels are {listed(labels.values())}, and `id2label` "
            "in its config.json must name one `entailment` and at least one other"
        )
    return int(found[0])


def _window_size(checkpoint: Checkpoint) -> int:
    stated = checkpoint.tokenizer.model_max_length  # Enormous where it is not stated.
    positions = getattr(checkpoint.config, "max_position_embeddings", None)
    if positions and stated >= positions:
        # RoBERTa and its kin count positions from after the padding token, as in 514.
        return positions - 2 if positions % 8 == 2 else positions
    if stated > 1_000_000:
        raise checkpoint.unfit("does not say how many tokens it reads")
    return stated
