"""The engine's part in content keys: its version, and its own words from versioned files."""

import tomllib

from judgekit.assets import asset
from judgekit.hashing import digest

# Raise it when the same settings would give other outputs. Studies then generate them again.
ENGINE_VERSION = 1


def _read(name: str) -> dict:
    return tomllib.loads(asset(f"prompts/generation/{name}.toml").read_text(encoding="utf-8"))


WORDS = _read("turns.v1")  # What is said to a model that does not think.
NEEDLES = _read("head_calibration.v1")  # The texts on which HeadKV is calibrated.

# The needles decide only the head scores, so they are in the key of those instead.
PROMPT_VERSION = digest(WORDS)
