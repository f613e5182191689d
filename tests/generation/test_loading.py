import gc
import shutil
import weakref

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import Mistral3Config, Mistral3ForConditionalGeneration

from judgekit import InputError
from judgekit.generation.check.agreement import Agreement
from judgekit.generation.engine import hardware, kernels, loading
from judgekit.generation.engine.memory import release
from judgekit.hashing import files_hash
from tests.generation.common import EVICTING, GREEDY, PROMPT, TRACE, DirectEngine, generated, specs
from tests.generation.tiny import TEMPLATES, save_tiny, thinks_of, tiny_model

LONGROPE = {"rope_type": "longrope", "short_factor": [1.0] * 3, "long_factor": [2.0] * 3}


def test_a_folders_revision_follows_its_contents(tmp_path):
    first = DirectEngine.load(save_tiny(tmp_path / "a"), device="cpu")
    assert (first.dtype, first.peak_bytes() > 10**8) == ("float32", True)
    assert "CPU" in first.hardware
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert DirectEngine.load(tmp_path / "b").revision == first.revision
    assert DirectEngine.load(save_tiny(tmp_path / "b", seed=1)).revision != first.revision


@pytest.mark.filterwarnings("ignore:This CPU is not known to have bfloat16")
@pytest.mark.parametrize("architecture", TEMPLATES)
def test_every_method_runs_in_bf16(tmp_path, architecture):
    engine = DirectEngine.load(
        save_tiny(tmp_path, architecture),
        device="cpu",
        dtype="bf16",
        thinks=thinks_of(architecture),
    )
    engine.head_scores = [[1, 2], [3, 4], [5, 6]]
    methods = specs("kv_quant@4bit", *(f"{family}@12" for family in EVICTING))
    answers = engine.replay(PROMPT, TRACE, methods, GREEDY)
    assert [answer.tokens_kept for answer in answers] == [len(TRACE)] + [12] * len(EVICTING)


@pytest.mark.parametrize("architecture", ["qwen2", "qwen3_moe", "phi3"])
def test_packed_weights_give_transformers_own_text(tmp_path, monkeypatch, architecture):
    monkeypatch.setattr(kernels, "_LEAST_PACKED", 1)
    folder = save_tiny(tmp_path, architecture, tie_word_embeddings=True)
    engine = DirectEngine.load(folder, device="cpu", thinks=thinks_of(architecture))
    assert engine.network.model.lm_head.weight.is_mkldnn == hardware.can_pack(torch.float32)
    engine.chat.trace_stops = set()
    model, tokenizer = tiny_model(architecture, tie_word_embeddings=True)
    (trace,) = engine.write_traces([PROMPT], GREEDY)
    assert trace.text == generated(model, tokenizer, engine.chat.question(PROMPT), 40)


def test_layers_that_accelerate_places_give_the_same_outputs(tiny, tmp_path):
    """Its hooks, which also carry a model over several GPUs, stand between us and every layer."""
    from accelerate import cpu_offload

    engine, _ = tiny()
    methods = specs("full_kv", "adakv@12", "kv_quant@4bit")
    expected = engine.replay(PROMPT, TRACE, methods, GREEDY)
    cpu_offload(engine.network.model, torch.device("cpu"))
    assert engine.replay(PROMPT, TRACE, methods, GREEDY) == expected


@pytest.mark.parametrize(
    ("architecture", "changes", "message"),
    [
        ("gemma", {}, "architecture 'gemma'.*'llama', 'qwen2'"),
        (
            "qwen2",
            {"use_sliding_window": True, "max_window_layers": 1, "sliding_window": 99},
            "sliding-window",
        ),
        ("mistral", {"sliding_window": 99}, "sliding-window"),
        ("phi3", {"rope_parameters": LONGROPE, "head_dim": 8}, "'longrope'"),
        ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0}}, "'dynamic'"),
    ],
)
def test_what_cannot_be_compressed_is_refused_by_name(tmp_path, architecture, changes, message):
    with pytest.raises(InputError, match=message):
        DirectEngine.load(save_tiny(tmp_path, architecture, **changes))


def test_ministral_3_loads_from_inside_its_vision_model(tmp_path):
    text, tokenizer = tiny_model("ministral3")
    vision = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    vision |= {"num_attention_heads": 2, "model_type": "pixtral"}
    config = Mistral3Config(
        text_config=text.config, vision_config=vision, tie_word_embeddings=False
    )
    whole = Mistral3ForConditionalGeneration(config).eval()
    for part in (whole, tokenizer):
        part.save_pretrained(tmp_path)
    engine = DirectEngine.load(tmp_path, device="cpu", thinks=False)
    expected = generated(whole, tokenizer, engine.chat.question(PROMPT), 40, can_stop=True)
    assert engine.write_traces([PROMPT], GREEDY)[0].text == expected != ""
    assert Agreement(engine).full_kv().passed


def test_yarn_extends_the_positions(tiny):
    rope = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 4096}
    assert tiny(rope_parameters=rope)[0].positions == 16384


def test_mistakes_in_loading_are_named(tmp_path):
    with pytest.raises(InputError, match="Cannot load the model"):
        DirectEngine.load(tmp_path)
    save_tiny(tmp_path)
    for options, message in [
        ({"device": "gpu"}, "device should be"),
        ({"device": "cuda:99"}, "torch sees"),
        ({"dtype": "int8"}, "dtype should be"),
    ]:
        with pytest.raises(InputError, match=message):
            DirectEngine.load(tmp_path, **options)
    weights = load_file(tmp_path / "model.safetensors")
    del weights["model.norm.weight"]
    save_file(weights, tmp_path / "model.safetensors", {"format": "pt"})
    with pytest.raises(InputError, match=r"lacks weights.*model\.norm\.weight"):
        DirectEngine.load(tmp_path)
    (tmp_path / "chat_template.jinja").unlink()
    with pytest.raises(InputError, match="no chat template"):
        DirectEngine.load(tmp_path)


@pytest.mark.parametrize("sampled", [False, True])
def test_only_a_models_own_files_count_in_its_hash(tmp_path, sampled):
    (tmp_path / "merges.txt").write_text("a b")
    first = files_hash(tmp_path, sampled=sampled)
    for name in ("README.md", "._merges.txt"):
        (tmp_path / name).write_text("Notes")
    assert files_hash(tmp_path, sampled=sampled) == first
    (tmp_path / "merges.txt").write_text("a c")
    assert files_hash(tmp_path, sampled=sampled) != first


@pytest.mark.skipif(torch.cuda.is_available(), reason="A GPU would hold the model.")
def test_a_model_that_is_left_off_the_gpu_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "placement_of", lambda device: "auto")
    with pytest.raises(InputError, match=r"does not fit .* gpus_per_worker"):
        DirectEngine.load(save_tiny(tmp_path))


def test_an_earlier_model_is_freed_and_leaves_no_peak(tmp_path, monkeypatch):
    first = DirectEngine.load(save_tiny(tmp_path), device="cpu")
    first.cycle, earlier, resets = first, weakref.ref(first.network.model), []
    monkeypatch.setattr(hardware, "gpus_of", lambda model: ["cuda:0", "cuda:1"])
    monkeypatch.setattr(torch.cuda, "get_device_name", str)
    monkeypatch.setattr(
        torch.cuda, "reset_peak_memory_stats", lambda gpu: resets.append((gpu, earlier()))
    )
    monkeypatch.setattr(loading, "release", release)
    gc.disable()
    try:
        del first
        DirectEngine.load(tmp_path, device="cpu")
    finally:
        gc.enable()
    assert resets == [("cuda:0", None), ("cuda:1", None)]
