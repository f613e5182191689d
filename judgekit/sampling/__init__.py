"""Choose what to label. Tables in, tables out, and no I/O. See docs/sampling.md."""

from judgekit.sampling.candidates import candidates_of
from judgekit.sampling.waves import design_of, first_design, next_wave

__all__ = ["candidates_of", "design_of", "first_design", "next_wave"]
