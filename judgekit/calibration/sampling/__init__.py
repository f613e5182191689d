"""Choose which outputs to label, so that the gaps come out precise. See docs/statistics.md.

`candidates` says what is known of each output before any label, and `strata` groups them and fixes
a random order in each group. `allocation` shares a budget among the strata, and `waves` draws.
"""

from judgekit.calibration.sampling.candidates import candidates_of
from judgekit.calibration.sampling.waves import design_of, first_design, next_wave

__all__ = ["candidates_of", "design_of", "first_design", "next_wave"]
