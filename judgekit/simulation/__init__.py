"""Simulated studies with known truth and planted judge faults.

>>> study = simulate(Scenario(questions=50, labels=20), seed=1)
>>> len(study.outputs), len(study.design)
(100, 20)
"""

from judgekit.simulation.studies import SimulatedStudy, simulate
from judgekit.simulation.truth import true_values
from judgekit.simulation.world import Scenario, SimulatedJudge

__all__ = ["Scenario", "SimulatedJudge", "SimulatedStudy", "simulate", "true_values"]
