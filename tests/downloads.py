"""Fetch what the tests need, so that they can then run with no network."""

import subprocess
import sys
from pathlib import Path

from huggingface_hub import snapshot_download

from judgekit.labeling.embedded import install
from tests.judges.llama import converted_model
from tests.pages import download_axe

MODELS = ("HuggingFaceTB/SmolLM2-135M-Instruct", "cross-encoder/nli-deberta-v3-small")
FILES = ["*.json", "*.txt", "*.model", "*.jinja", "model.safetensors"]
THINKER = "HuggingFaceTB/SmolLM3-3B"  # Only its tokenizer and chat template.
KVPRESS = Path.home() / ".cache" / "judgekit" / "kvpress-0.5.5"

if __name__ == "__main__":
    for model in MODELS:
        snapshot_download(model, allow_patterns=FILES)
    snapshot_download(THINKER, allow_patterns=["*.json", "*.jinja"])
    converted_model()
    install()
    if not KVPRESS.exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
        subprocess.run([*pip, "--target", KVPRESS, "kvpress==0.5.5"], check=True)
    download_axe()
