"""[import]"""

from judgekit.config.section import Marker, Section

TEMPLATE = """\
[import]
# How to grade a final answer that has a reference but no answer_correct:
# auto, math, choice, range, date, contains, f1, or none to leave it ungraded.
# grader = "auto"

# Count lengths with this tokenizer: a name on the Hugging Face hub, or the path of a
# tokenizer.json relative to this file. Without one, `length` is used, or else words.
# tokenizer = "Qwen/Qwen3-8B"

# What opens and closes a thought, if your model's markers are not among the usual ones.
# thinking = ["<reason>", "</reason>"]
"""


class ImportConfig(Section):
    grader: str = "auto"
    tokenizer: str | None = None
    thinking: Marker | None = None
