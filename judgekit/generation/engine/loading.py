"""Load a model and its tokenizer, or say why it cannot be used."""

import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoTokenizer,
    GenerationConfig,
)
from transformers.utils import cached_file, logging

from judgekit.errors import InputError, listed, quoted, warn
from judgekit.generation.engine.chat import Chat
from judgekit.generation.engine.memory import MORE_MEMORY, is_out_of_memory, release
from judgekit.hashing import files_hash

ARCHITECTURES = (
    "llama",
    "qwen2",
    "qwen3",
    "qwen3_moe",
    "mistral",
    "ministral3",
    "phi3",
    "smollm3",
    "olmo2",
    "glm",
    "glm4",
)
_WITH_VISION = "mistral3"  # Ministral 3 is published inside this, and only its text model runs.

_DTYPES = {"float32": "fp32", "bfloat16": "bf16", "float16": "fp16"}


class ModelDescription(NamedTuple):
    """All that is known of a model without its weights."""

    chat: Chat
    positions: int
    revision: str
    dtype: str


def describe_model(
    name: str, revision: str | None, device: str | None, dtype: str | None, thinks: bool | None
) -> ModelDescription:
    """Read a model's tokenizer and configuration, for when a server writes the traces."""
    precision = str(_precision(dtype, _placement(device))).removeprefix("torch.")
    with _explained(name, ""):
        config, tokenizer, found, pinned = _read(name, revision)
        try:
            settings = GenerationConfig.from_pretrained(name, revision=pinned or "main")
        except OSError:
            settings = GenerationConfig.from_model_config(config)
    return ModelDescription(
        chat_of(tokenizer, settings, thinks), positions_of(config), found, precision
    )


def load_model(name: str, revision: str | None, device: str | None, dtype: str | None) -> tuple:
    """Load the weights. Returns the model, its tokenizer and its revision."""
    placement = _placement(device)
    precision = _precision(dtype, placement)
    release()  # An earlier model would take this one's room, and count in its peak memory.
    with _explained(name, placement):
        config, tokenizer, found, pinned = _read(name, revision)
        has_vision = config.model_type == _WITH_VISION
        kind = AutoModelForImageTextToText if has_vision else AutoModelForCausalLM
        loaded: Any = kind.from_pretrained(
            name, revision=pinned, dtype=precision, device_map=placement, output_loading_info=True
        )
    model, report = loaded
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"{name} lacks weights, which would be random: {listed(missing, 3)}.")
    # What does not fit, accelerate leaves on the CPU or the disk, which is very slow.
    if placement == "auto" and any(each.device.type != "cuda" for each in model.parameters()):
        raise _too_large(name)
    if model.config.model_type == "qwen3_moe" and gpus_of(model) and torch.__version__ < "2.9":
        warn(["Before torch 2.9, a mixture's experts run one by one, which is very slow."])
    return model, tokenizer, found


def chat_of(tokenizer: Any, generation_config: Any, thinks: bool | None) -> Chat:
    ends = generation_config.eos_token_id
    ends = set(ends) if isinstance(ends, list) else {ends}
    return Chat(tokenizer, (ends | {tokenizer.eos_token_id}) - {None}, thinks)


def check_architecture(config: Any, name: str) -> None:
    """Refuse a model whose attention the engine would not reproduce exactly."""
    if config.model_type == _WITH_VISION:
        config = config.get_text_config()
    if config.model_type not in ARCHITECTURES:
        raise InputError(
            f"{name} has the architecture {quoted(config.model_type)}, which judgekit cannot "
            f"compress. It handles {listed(ARCHITECTURES)}. Outputs made elsewhere can be imported."
        )
    kinds = getattr(config, "layer_types", None)
    window = getattr(config, "sliding_window", None)
    slides = "sliding_attention" in kinds if kinds else window
    if slides and (window or 0) < positions_of(config):
        raise InputError(f"{name} uses sliding-window attention, which judgekit cannot compress.")
    if (rope := config.rope_parameters["rope_type"]) in ("dynamic", "longrope"):
        raise InputError(
            f"{name} uses {quoted(rope)} position scaling, under which an output would depend on "
            "the rest of its batch."
        )


def positions_of(config: Any) -> int:
    """The length of the model's context, in tokens."""
    config = config.get_text_config()
    rope = config.rope_parameters
    if rope["rope_type"] != "yarn":
        return config.max_position_embeddings
    stretched = (rope.get("factor") or 1) * rope["original_max_position_embeddings"]
    return max(config.max_position_embeddings, int(stretched))


def gpus_of(model: Any) -> list[torch.device]:
    devices = {parameter.device for parameter in model.parameters()}
    return sorted((device for device in devices if device.type == "cuda"), key=str)


def hardware_of(model: Any) -> str:
    if names := [torch.cuda.get_device_name(gpu) for gpu in gpus_of(model)]:
        return ", ".join(f"{names.count(name)} x {name}" for name in dict.fromkeys(names))
    cpu, listing = platform.processor() or platform.machine(), Path("/proc/cpuinfo")
    for line in listing.read_text().splitlines() if listing.exists() else []:
        if line.startswith("model name"):
            cpu = line.partition(":")[2].strip()
    return f"{cpu} ({model.device.type.upper()}, threads: {torch.get_num_threads()})"


def _read(name: str, revision: str | None) -> tuple[Any, Any, str, str | None]:
    """The config, the tokenizer, the revision, and the revision to ask the hub for."""
    if not sys.stderr.isatty():
        logging.disable_progress_bar()
    config = AutoConfig.from_pretrained(name, revision=revision, trust_remote_code=False)
    check_architecture(config, name)
    found = _revision(name, revision)
    pinned = None if Path(name).is_dir() else found
    tokenizer = AutoTokenizer.from_pretrained(name, revision=pinned, trust_remote_code=False)
    if not tokenizer.chat_template:
        raise InputError(f"{name} has no chat template. Use an instruct or reasoning model.")
    return config, tokenizer, found, pinned


@contextmanager
def _explained(name: str, placement: str) -> Iterator[None]:
    """Turn whatever loading raises into a message for the user."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # The hub, safetensors and quantizers each have their own kinds.
        # Some checkpoints and quantizers refuse by themselves to be offloaded.
        if is_out_of_memory(error) or (placement == "auto" and "offload" in str(error)):
            raise _too_large(name) from error
        cause = str(error).strip().split("\n")[0]
        raise InputError(f"Cannot load the model {quoted(name, 200)}: {cause}") from error


def _too_large(name: str) -> InputError:
    return InputError(
        f"The model {quoted(name, 200)} does not fit in one worker's memory, and is never "
        f"offloaded. Free that memory, {MORE_MEMORY}."
    )


def _placement(device: str | None) -> str:
    """transformers' `device_map` for the user's `device`."""
    if device in (None, "auto"):
        return "auto" if torch.cuda.is_available() else "cpu"
    kind, _, number = str(device).partition(":")
    if device != "cpu" and not (kind == "cuda" and (number or "0").isdecimal()):
        raise InputError(f"device should be 'cpu', 'cuda' or like 'cuda:1', not {quoted(device)}.")
    if kind == "cuda" and int(number or 0) >= (count := torch.cuda.device_count()):
        raise InputError(f"device is {quoted(device)}, but torch sees {count} GPUs.")
    return "auto" if device == "cuda" else str(device)


def _precision(dtype: str | None, placement: str) -> torch.dtype:
    if dtype in (None, "auto"):
        return torch.float32 if placement == "cpu" else torch.bfloat16
    for name, short in _DTYPES.items():
        if dtype in (name, short):
            return getattr(torch, name)
    raise InputError(f"dtype should be one of {listed(_DTYPES)}, not {quoted(dtype)}.")


def _revision(name: str, revision: str | None) -> str:
    """The hub's commit, or for a folder a hash of its files."""
    if Path(name).is_dir():
        return files_hash(Path(name))
    return Path(str(cached_file(name, "config.json", revision=revision))).parent.name
