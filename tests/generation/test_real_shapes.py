"""What a GPU would be asked to do, counted at the real models' shapes."""

from judgekit.generation.engine.batch import ContinuousBatch, working_tokens
from judgekit.generation.jobs import Prompt
from tests.generation.common import lay_out, specs
from tests.generation.fake import CARD_BYTES, METHODS, MODELS, PAPERS, fake_engine


def add_replay(batch, engine, question, trace, methods):
    batch.add(lay_out(engine, "replay", Prompt("?" * question, 0), PAPERS, methods, "a" * trace))


def test_a_step_waits_once_and_attends_twice_a_layer_however_many_questions():
    """On the mixture of experts, whose step does all that a dense model's does, and routes too."""
    with fake_engine("Qwen3-30B-A3B") as (engine, counts):
        batch, operations = ContinuousBatch(engine.network, PAPERS), set()
        for questions in (1, 2):
            add_replay(
                batch, engine, 150 * questions, 700 + questions, specs("full_kv", "adakv@256")
            )
            batch.add(lay_out(engine, "traces", Prompt("Why?" * questions, 0), PAPERS))
            assert not [call for call in counts.attention if "cudnn" in call[0]]
            batch.step()
            counts.reset()
            assert batch.step() == 3 * questions and counts.waits == 1
            assert [call[0] for call in counts.attention] == [
                "_flash_attention_forward.default"
            ] * 4
            operations.add(counts.operations)
        assert len(operations) == 1
        assert len({pages.states.device for pages in batch.cache.own}) == 2


def test_ruler_at_32k_with_13_methods_fits_beside_the_weights():
    name = "Qwen3-30B-A3B"  # Its weights leave the least room.
    _, _, layers, weights = MODELS[name]
    with fake_engine(name) as (engine, counts):
        batch, network = ContinuousBatch(engine.network, PAPERS), engine.network
        add_replay(batch, engine, 32_000, 1000, METHODS)
        counts.reset()
        assert batch.step() == 13 and counts.waits == 1
        held = sum(pages.states.nbytes for pages in batch.cache.own + batch.cache.shared)
        held, one_copy = held * layers / 2, 33_000 * network.token_bytes * layers / 2
        working = working_tokens(network, batch.cache.rows) * network.token_bytes
    assert one_copy < held < 1.5 * one_copy
    assert weights + working + held < CARD_BYTES
