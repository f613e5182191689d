"""A local judge whose chat template asks for today's date, as SmolLM3's and Llama 3.2's do."""

from judgekit.config.judges import JudgeConfig
from judgekit.judges.local.models import Checkpoint


def test_a_judges_template_gets_a_fixed_date():
    judge = JudgeConfig(name="j", provider="transformers", model="HuggingFaceTB/SmolLM3-3B")
    assert "Date: 01 January 2025" in Checkpoint(judge).chat([{"role": "user", "content": "?"}])
