"""Run a judge that is a model on our own devices."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from importlib import import_module
from typing import Any

from judgekit.config.judges import JudgeConfig
from judgekit.config.sections import ScaleConfig
from judgekit.errors import InputError, require_extra
from judgekit.generation.workers import Lost, run_jobs
from judgekit.judges.records import Case, JudgeStoppedError, Reply
from judgekit.judges.stored_requests import Request
from judgekit.judges.work import Work

_MODULES = {"transformers": "judgekit.judges.local.causal", "nli": "judgekit.judges.local.nli"}


def run_local(work: Work, scale: ScaleConfig) -> None:
    verdicts, judge = work.verdicts, work.verdicts.judge
    if verdicts.local_path:
        judge = judge.model_copy(update={"model": str(verdicts.local_path)})
    if judge.device:
        scale = ScaleConfig(workers=1, gpus_per_worker=0)
    jobs = ((one, verdicts.case(work.db, one.output, one.probe)) for one in work.pending)
    try:
        require_extra("generate", f"The provider {judge.provider}")
        with closing(run_jobs(partial(_load, judge), jobs, scale)) as results:
            for (request, _), reply in results:
                reply = Reply("error", str(reply)) if isinstance(reply, Lost) else reply
                work.record([(request, reply)])
                if work.stopped:
                    return
    except (JudgeStoppedError, InputError) as error:
        work.stop(error)


def _load(judge: JudgeConfig) -> Callable[[tuple[Request, Case], Any], Reply]:
    ask = import_module(_MODULES[judge.provider]).load(judge)
    return lambda job, report: ask(job[1])
