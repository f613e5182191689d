"""What both local judges need: a model at a known revision, safe tokens, and guarded calls."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, AutoConfig, AutoTokenizer
from transformers.utils import cached_file, logging

from judgekit import hashing
from judgekit.config.judges import JudgeConfig
from judgekit.errors import quoted
from judgekit.generation.engine.chat import with_fixed_date
from judgekit.judges.records import Case, JudgeReply, JudgeStoppedError


class Checkpoint:
    """A model's config and tokenizer, at one revision.

    The weights are fetched only by `model`, so a model of the wrong kind is refused before that.
    """

    def __init__(self, judge: JudgeConfig) -> None:
        self.judge = judge
        self.options: dict[str, Any] = {"revision": judge.revision, "trust_remote_code": False}
        with self._loading():
            self.config = AutoConfig.from_pretrained(judge.model, **self.options)
            if Path(judge.model).is_dir():
                self.revision = hashing.files_hash(Path(judge.model))
            else:  # The hub's cache keeps a commit's files in a folder named after it.
                file = cached_file(judge.model, "config.json", revision=judge.revision)
                self.revision = self.options["revision"] = Path(str(file)).parent.name
            self.tokenizer: Any = AutoTokenizer.from_pretrained(judge.model, **self.options)
        if not self.tokenizer.is_fast:
            raise self.unfit("has no tokenizer that the `tokenizers` library can read")

    def unfit(self, why: str) -> JudgeStoppedError:
        """The error that says why this model cannot judge."""
        return JudgeStoppedError(f"The model {quoted(self.judge.model, 200)} {why}.")

    def check_that_it_chats(self) -> None:
        classifies = any("Classification" in name for name in self.config.architectures or ())
        if classifies or type(self.config) not in MODEL_FOR_CAUSAL_LM_MAPPING:
            raise self.unfit('does not write text. An entailment model is provider = "nli"')
        if not self.tokenizer.chat_template:
            raise self.unfit("has no chat template. Use its instruction-tuned version")

    def chat(self, messages: list[dict[str, str]], **options: Any) -> str:
        """The messages as the model's chat template writes them, ready for its reply."""
        # Verdicts would otherwise vary by the day.
        template = with_fixed_date(self.tokenizer.get_chat_template(), datetime(2025, 1, 1))
        return self.tokenizer.apply_chat_template(
            messages,
            tokenize=False,
            add_generation_prompt=True,
            chat_template=template,
            **options,
        )

    @property
    def window(self) -> int:
        """The most tokens that the model reads."""
        positions = getattr(self.config.get_text_config(), "max_position_embeddings", None)
        return positions or self.tokenizer.model_max_length

    def model(self, kind: Any, gpu_dtype: str, gpu_device: str) -> Any:
        """Load the weights with the Auto class `kind`. The `gpu_` values are defaults for a GPU."""
        device = self.judge.device or (gpu_device if torch.cuda.is_available() else "cpu")
        on_cpu = device == "cpu" or (device == "auto" and not torch.cuda.is_available())
        dtype = self.judge.dtype or ("float32" if on_cpu else gpu_dtype)
        with self._loading():
            model, report = kind.from_pretrained(
                self.judge.model,
                dtype=dtype,
                device_map=device,
                output_loading_info=True,
                **self.options,
            )
        if missing := sorted(report["missing_keys"]):  # They would be filled with random numbers.
            raise self.unfit(f"is not made for this judge: it lacks the weights {missing[0]}")
        if device == "auto" and not on_cpu and not all(each.is_cuda for each in model.parameters()):
            raise self.unfit("does not fit its GPUs. Raise gpus_per_worker under [scale]")
        return model.eval()

    @contextmanager
    def _loading(self) -> Iterator[None]:
        verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
        logging.set_verbosity_error()
        logging.disable_progress_bar()  # It would draw over ours.
        try:
            yield
        except Exception as error:  # A dozen libraries raise their own kinds here.
            cause = " ".join(str(error).split())[:400].rstrip(".")
            raise self.unfit(f"cannot be loaded: {cause or type(error).__name__}") from error
        finally:
            logging.set_verbosity(verbosity)
            if had_bars:
                logging.enable_progress_bar()


def guarded(ask: Callable[[Case], JudgeReply], revision: str) -> Callable[[Case], JudgeReply]:
    """Name the revision in each reply, and let one text that is too large fail alone."""

    def judge(case: Case) -> JudgeReply:
        try:
            with torch.inference_mode():
                return ask(case)._replace(model=revision)
        except FloatingPointError:
            raw = 'The model gave NaN. Try dtype = "float32".'
        except (MemoryError, RuntimeError) as error:
            if not isinstance(error, MemoryError) and "memory" not in str(error).lower():
                raise
            raw = f"Out of memory. {str(error)[:300]}".strip()
        torch.cuda.empty_cache()  # Not before: the exception held on to the tensors.
        return JudgeReply("error", raw, model=revision)

    return judge


def probabilities(logits: torch.Tensor) -> torch.Tensor:
    """The softmax in double precision. NaN raises `FloatingPointError`."""
    result = logits.cpu().double().softmax(-1)
    if result.isnan().any():
        raise FloatingPointError
    return result


class Tokens(NamedTuple):
    ids: list[int]
    ends: list[int]  # Where each token ends in the text.


class PlainTokenizer:
    """Spells out `<|im_end|>`, `</think>`, `[SEP]` and the like, where users wrote them.

    transformers' `split_special_tokens` is not enough. It leaves added tokens that are not marked
    special, such as Qwen's `</think>`, and those in a unigram vocabulary, such as DeBERTa's.
    """

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        added = tokenizer.added_tokens_decoder
        self.controls = {n: one.content for n, one in added.items() if len(one.content.strip()) > 1}

    def __call__(self, text: str, users_part: range | None = None) -> Tokens:
        """All of the text is the user's, unless `users_part` says which characters are."""
        text = text.encode(errors="replace").decode()  # A lone surrogate would raise.
        encoded = self._encode(text)
        tokens = Tokens([], [])
        for number, (start, end) in zip(encoded.input_ids, encoded.offset_mapping, strict=True):
            ids, name = [number], self.controls.get(number, "")
            is_users = users_part is None or (start < users_part.stop and end > users_part.start)
            is_unknown = number == self.tokenizer.unk_token_id and name not in text[start:end]
            if name and is_users and not is_unknown:
                ids = [piece for letter in name for piece in self._encode(letter).input_ids]
            tokens.ids.extend(ids)
            tokens.ends.extend([end] * len(ids))
        return tokens

    def _encode(self, text: str) -> Any:
        return self.tokenizer(
            text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )
