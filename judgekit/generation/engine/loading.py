"""Load a model and its tokenizer, or say why it cannot be used."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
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
from transformers.quantizers import AutoHfQuantizer
from transformers.utils import cached_file, logging

from judgekit.errors import InputError, listed, quoted, warn
from judgekit.generation.engine import hardware
from judgekit.generation.engine.chat import Chat
from judgekit.generation.engine.kernels import pack_linear_layers
from judgekit.generation.engine.memory import MORE_MEMORY, hold_to_share, is_out_of_memory, release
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
    with _explained(name, ""):
        config, tokenizer, found, pinned = _read(name, revision)
        # The traces may be for a GPU on another machine.
        precision = _precision(config, dtype, hardware.placement_of(device), device != "cpu")
        try:
            settings = GenerationConfig.from_pretrained(name, revision=pinned or "main")
        except OSError:
            settings = GenerationConfig.from_model_config(config)
    chat = chat_of(tokenizer, settings, thinks)
    return ModelDescription(
        chat, positions_of(config), found, str(precision).removeprefix("torch.")
    )


def check_loadable(name: str, revision: str | None, device: str | None, dtype: str | None) -> None:
    """Without its weights, refuse a model that `load_model` would refuse hours later."""
    placement = hardware.placement_of(device)
    with _explained(name, ""):
        config, *_ = _read(name, revision)
        _precision(config, dtype, placement, placement != "cpu")
        if quantization := getattr(config, "quantization_config", None):
            quantizer = AutoHfQuantizer.from_config(quantization, pre_quantized=True)
            quantizer.validate_environment(device_map=placement)


def load_model(
    name: str, revision: str | None, device: str | None, dtype: str | None, gpu_share: float = 1
) -> tuple:
    """Load the weights into `gpu_share` of each GPU. Returns model, tokenizer and revision."""
    placement = hardware.placement_of(device)
    gpus = hardware.gpus_in(placement)
    release()  # An earlier model would take this one's room, and count in its peak memory.
    with _explained(name, placement):
        config, tokenizer, found, pinned = _read(name, revision)
        precision = _precision(config, dtype, placement, placement != "cpu")
    warn(hardware.unsuitable_dtype(gpus, precision))
    with _explained(name, placement):
        for gpu in gpus:
            hold_to_share(gpu, gpu_share)
        loaded: Any = _model_class(config).from_pretrained(
            name, revision=pinned, dtype=precision, device_map=placement, output_loading_info=True
        )
        model, report = loaded
        if missing := sorted(report["missing_keys"]):
            raise InputError(f"{name} lacks weights, which would be random: {listed(missing, 3)}.")
        # What does not fit, accelerate leaves on the CPU or the disk, which is very slow.
        if placement == "auto" and any(each.device.type != "cuda" for each in model.parameters()):
            raise _too_large(name)
        is_plain = not getattr(model, "is_quantized", False)
        if placement == "cpu" and is_plain and hardware.can_pack(precision):
            pack_linear_layers(model)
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


def _model_class(config: Any) -> Any:
    has_vision = config.model_type == _WITH_VISION
    return AutoModelForImageTextToText if has_vision else AutoModelForCausalLM


def _precision(config: Any, dtype: str | None, placement: str, is_for_gpu: bool) -> torch.dtype:
    """The type in which the model will really run: the one asked for, or the one that suits."""
    asked = hardware.named_dtype(dtype) if dtype and dtype != "auto" else None
    is_awq = (getattr(config, "quantization_config", None) or {}).get("quant_method") == "awq"
    if is_awq and is_for_gpu and asked == torch.bfloat16:
        raise InputError(
            f"{config.name_or_path} is an AWQ checkpoint, which transformers runs on a GPU in "
            'float16 and never in bfloat16. Set dtype = "float16" for it in study.toml.'
        )
    if is_awq and placement != "cpu":
        return asked or torch.float16
    return asked or hardware.default_dtype(hardware.gpus_in(placement), _parameters(config))


def _parameters(config: Any) -> int:
    with torch.device("meta"):
        return _model_class(config).from_config(deepcopy(config)).num_parameters()


def _revision(name: str, revision: str | None) -> str:
    """The hub's commit, or for a folder a hash of its files."""
    if Path(name).is_dir():
        return files_hash(Path(name))
    return Path(str(cached_file(name, "config.json", revision=revision))).parent.name
