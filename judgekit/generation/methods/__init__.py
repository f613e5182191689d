"""The compression methods by name, and the classes from which users derive their own.

    base          Method, Eviction and Quantization, from which every method derives
    layer         One layer's keys, values and queries, as an eviction method sees them
    eviction      The methods that drop tokens
    quantization  The methods that round keys and values
    presses       kvpress's scorer presses as eviction methods
    specs         From a name such as "snapkv@256" and its options to a method

To add a method, write its class in `eviction` or `quantization`, name it in `FAMILIES`, and give it
a function of that name in `check/reference.py`, against which the tests hold it.
"""

from judgekit.generation.methods.base import (
    Eviction,
    FullKV,
    Method,
    NoThink,
    Quantization,
    Restored,
)
from judgekit.generation.methods.eviction import (
    RKV,
    TOVA,
    AdaKV,
    ChunkKV,
    HeadKV,
    KNorm,
    LagKV,
    PyramidKV,
    SnapKV,
    StreamingLLM,
)
from judgekit.generation.methods.quantization import KIVI, KVQuant

__all__ = ["FAMILIES", "Eviction", "Method", "Quantization", "Restored"]

FAMILIES: dict[str, type[Method]] = {
    "full_kv": FullKV,
    "no_think": NoThink,
    "streaming_llm": StreamingLLM,
    "snapkv": SnapKV,
    "adakv": AdaKV,
    "headkv": HeadKV,
    "pyramidkv": PyramidKV,
    "chunkkv": ChunkKV,
    "knorm": KNorm,
    "tova": TOVA,
    "lagkv": LagKV,
    "rkv": RKV,
    "kivi": KIVI,
    "kv_quant": KVQuant,
}
