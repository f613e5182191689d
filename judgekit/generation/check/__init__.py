"""`generate --check`: test and time the engine on the user's model and hardware.

    agreement  Compares the engine with transformers, and each method with its reference
    reference  A slow and simple implementation of each method, as its paper states it
    forecast   Times a short run, and forecasts the hours and memory of the whole study

They need torch, so they are imported when the check runs.
"""

from __future__ import annotations

import platform
import sys
import traceback
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from judgekit.context import Context
from judgekit.errors import InputError, require_extra
from judgekit.generation.methods.specs import build_method
from judgekit.generation.planning import plan_for
from judgekit.generation.running import check_weights, worker_loader
from judgekit.generation.setup import Setup
from judgekit.progress import heartbeat
from judgekit.store.database import stamp

if TYPE_CHECKING:
    from judgekit.generation.check.agreement import Finding
    from judgekit.generation.engine.model import Engine


class Checked(NamedTuple):
    """Whether every check passed, and the block of text to show or to paste into a bug report."""

    passed: bool
    text: str

    def __repr__(self) -> str:
        return self.text


def check_generation(study: Context) -> Checked:
    """Load the study's model, run every check and the forecast, and store nothing."""
    require_extra("generate", "Checking the engine")
    from judgekit.generation.check.forecast import Forecast

    stages: list[str] = []

    def begin(stage: str) -> None:
        stages.append(stage)
        print(f"The check is {stage}.", file=sys.stderr)

    with (
        study.copy() as db,
        heartbeat(lambda: f"The check is still {stages[-1]}." if stages else ""),
    ):
        setup = Setup(study, db, may_download=True)
        for condition in setup.conditions:
            build_method(condition.spec)
        begin("loading the model")
        for weights in setup.checkpoints.values():
            check_weights(setup, weights)
        engine = worker_loader(setup, setup.own)().engine
        engine.head_scores = setup.head_scores_for(setup.own)
        begin("comparing the engine with its references")
        findings = _findings(setup, engine)
        lines, passed = _heading(setup, engine), all(finding.passed for finding in findings)
        width = max(len(finding.name) for finding in findings)
        for name, is_right, detail in findings:
            lines.append(f"  {'ok    ' if is_right else 'FAILED'} {name:{width}}  {detail}")
        lines += _slow_paths(setup, engine)
        begin("timing the study's questions")
        try:
            for line in Forecast(setup, plan_for(setup), engine).lines():
                lines.append(line)
        except Exception as error:
            passed = False
            lines.append(f"  FAILED: {_describe_error(error)}")
    lines.append(f"The check's own peak was {engine.peak_bytes() / 1e9:.1f} GB. It stored nothing.")
    lines.append("Every check passed." if passed else "A check FAILED. Please report this block.")
    return Checked(passed, "\n".join(lines))


def _findings(setup: Setup, engine: Engine) -> list[Finding]:
    from judgekit.generation.check.agreement import Agreement, Finding, checked_methods

    agreement = Agreement(engine)
    checks: dict[str, Callable[[], Finding]] = {"full_kv": agreement.full_kv}
    for spec in checked_methods([condition.spec for condition in setup.conditions]):
        checks[spec.name] = partial(agreement.method, spec)
    findings = []
    for name, check in checks.items():
        try:
            findings.append(check())
        except Exception as error:  # Whatever untried hardware raises belongs in the report.
            findings.append(Finding(name, False, _describe_error(error)))
    return findings


def _heading(setup: Setup, engine: Engine) -> list[str]:
    from judgekit.generation.check.agreement import BUDGET, SPAN
    from judgekit.generation.engine.kernels import page_kernel

    network = engine.network
    kernel = page_kernel(network.device, network.model.dtype, network.channels).__name__
    libraries = ", ".join(f"{name} {version(name)}" for name in ("torch", "transformers"))
    return [
        f"judgekit {stamp()[0]}, {libraries}, Python {platform.python_version()}, {sys.platform}",
        f"Model: {setup.own.model} ({network.config.model_type}), revision {engine.revision[:12]}, "
        f"{engine.dtype}",
        f"Hardware: {engine.hardware}, attention {kernel.replace('_', ' ')}",
        f"On a made-up trace of {SPAN} tokens, with every budget set to {BUDGET}:",
    ]


def _slow_paths(setup: Setup, engine: Engine) -> list[str]:
    from judgekit.generation.engine.hardware import gpus_of, slow_paths

    model = engine.network.model
    gpus, has_experts = gpus_of(model), hasattr(engine.network.config, "num_experts_per_tok")
    found = slow_paths(gpus, model.dtype, has_experts)
    if gpus and any(each.stage == "end_to_end" and each.spec.budget for each in setup.conditions):
        found.append("An end-to-end eviction is done for one row at a time, and waits for the GPU.")
    return [f"Slow here: {sentence}" for sentence in found]


def _describe_error(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    place, said = traceback.extract_tb(error.__traceback__)[-1], str(error).strip().split("\n")[0]
    return f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}: {said[:300]}"
