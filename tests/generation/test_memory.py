import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from judgekit.generation.engine.memory import is_out_of_memory
from judgekit.generation.jobs import Decoding
from judgekit.generation.methods import eviction
from tests.generation.common import EVICTING, PROMPT, TRACE, specs


def test_the_cpus_own_error_counts_as_out_of_memory_and_others_do_not():
    with pytest.raises(RuntimeError) as failure:
        torch.empty(2**60, dtype=torch.uint8)
    assert is_out_of_memory(failure.value)
    assert not is_out_of_memory(RuntimeError("shapes cannot be multiplied"))


class Watch(TorchDispatchMode):
    """Notes the largest tensor that any operation makes, and those that would wait for a GPU."""

    largest = waits = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        sizes = [x.untyped_storage().nbytes() for x in tree_leaves(result) if torch.is_tensor(x)]
        self.largest = max([self.largest, *sizes])
        waiting = ("item", "_local_scalar", "is_nonzero", "nonzero", "masked_select", "_unique")
        self.waits += operation.__name__.startswith(waiting)
        return result


def watched(engine, trace, answer_tokens):
    methods = specs("full_kv", "kivi@2bit", *(f"{family}@100" for family in EVICTING))
    with Watch() as watch:
        engine.replay(PROMPT, trace, methods, Decoding(0.6, 0.95, 20, 1, answer_tokens))
    return watch


def test_no_tensor_grows_with_the_square_of_the_trace(tiny, monkeypatch):
    monkeypatch.setattr(eviction, "_SIMILARITIES_AT_ONCE", 1 << 18)
    engine, _ = tiny()
    short, long = (watched(engine, "ab" * pairs, 1).largest for pairs in (500, 2000))
    assert long <= 4 * short
    assert long < 4000**2


def test_decoding_reads_no_tensor_but_the_chosen_tokens(tiny):
    engine, _ = tiny()
    assert 0 < watched(engine, TRACE * 2, 2).waits == watched(engine, TRACE * 2, 6).waits
