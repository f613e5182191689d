"""What `Study.judge` does."""

from collections.abc import Collection, Mapping

from judgekit.config.judges import HOSTED, JudgeConfig
from judgekit.errors import InputError, did_you_mean, listed, quoted, warn
from judgekit.hashing import digest
from judgekit.judges.function import Function, identity_of
from judgekit.study.context import Context
from judgekit.study.judge import running, sets
from judgekit.study.judge.outcome import Judged
from judgekit.study.judge.running import Options


def judge(study: Context, names: Collection[str] | None, options: Options, dry_run: bool) -> Judged:
    chosen = _chosen(study, names, options.functions)
    if (options.batch or options.wait) and not any(judge.provider in HOSTED for judge in chosen):
        warn([f"--{'batch' if options.batch else 'wait'} has no effect without a hosted judge."])
    verdict_sets = [sets.set_for(study, judge) for judge in chosen]
    if dry_run:
        with study.copy() as db:
            return running.dry_run(db, verdict_sets, options)
    with study.alone("judge"), study.open(patient=True) as db:
        return running.run(db, verdict_sets, options, study.config.scale)


def _chosen(
    study: Context, names: Collection[str] | None, functions: Mapping[str, Function]
) -> list[JudgeConfig]:
    configured = {judge.name: judge for judge in study.config.judges}
    if names is None:
        names = () if functions else configured
    chosen = {}
    for name in [names] if isinstance(names, str) else names:
        if name not in configured:
            raise InputError(
                f"study.toml has no judge {quoted(name)}.{did_you_mean(name, configured)} "
                f"It has {listed(configured) or 'none'}."
            )
        chosen[name] = configured[name]
    chosen |= {name: _as_judge(name, function) for name, function in functions.items()}
    if not chosen:
        raise InputError(f"{study.folder / 'study.toml'} has no [[judges]]. Add one there.")
    return list(chosen.values())


def _as_judge(name: str, function: Function) -> JudgeConfig:
    revision = digest(identity_of(function))[:16]
    model = getattr(function, "__qualname__", type(function).__qualname__)
    try:
        if callable(function):
            return JudgeConfig(name=name, provider="python", model=model, revision=revision)
    except ValueError:
        pass
    raise InputError(f"functions[{quoted(name)}] must be a callable, under a plain name with no ~.")
