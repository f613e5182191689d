"""`Study.judge` and its companions."""

from collections.abc import Collection, Mapping
from numbers import Integral, Real

import pandas as pd

from judgekit.config.judges import HOSTED, JudgeConfig
from judgekit.errors import InputError, check_range, did_you_mean, listed, quoted, warn
from judgekit.hashing import digest
from judgekit.judges.function import Function, identity_of
from judgekit.store.database import transaction
from judgekit.study.base import StudyBase
from judgekit.study.judging import records, running, sets
from judgekit.study.judging.summary import Judged


class Verbs(StudyBase):
    def judge(
        self,
        judges: Collection[str] | None = None,
        *,
        functions: Mapping[str, Function] | None = None,
        dry_run: bool = False,
        limit: int | None = None,
        max_cost: float | None = None,
        retry_failed: bool = False,
        probes: int = 0,
        batch: bool = False,
        wait: bool = False,
        collect: bool = False,
    ) -> Judged:
        """Get the verdicts that are missing. docs/judges.md explains the options.

        `judges` names some of study.toml's. `functions` adds Python callables as judges, by name.
        With neither, all of study.toml's run. A judge that stops does not raise: see `stopped`.
        """
        check_range("limit", 1 if limit is None else limit, Integral, 1, 10**9)
        check_range("max_cost", max_cost or 0, Real, 0, 10**9)
        check_range("probes", probes, Integral, 0, 10**9)
        functions, limit = functions or {}, 0 if collect else limit
        chosen = self._chosen(judges, functions)
        if (batch or wait) and not any(judge.provider in HOSTED for judge in chosen):
            warn([f"--{'batch' if batch else 'wait'} has no effect without a hosted judge."])
        options = running.Options(limit, max_cost, retry_failed, probes, batch, wait, functions)
        verdict_sets = [sets.set_for(self, judge) for judge in chosen]
        if dry_run:
            with self._copy() as db:
                return running.dry_run(db, verdict_sets, options)
        with self._alone("judge"), self._open(patient=True) as db:
            return running.run(db, verdict_sets, options, self._config().scale)

    def replies(self) -> pd.DataFrame:
        """What each judge replied about each output, raw, with failures and probes."""
        with self._open() as db:
            return records.replies(db)

    def set_aside(self, name: str) -> None:
        """Leave a set of verdicts out of audits and exports. Its paid replies are kept."""
        with self._alone("judge"), self._open() as db, transaction(db, write=True):
            sets.set_aside(db, name)

    def abandon_batches(self) -> int:
        """Stop waiting for batches that cannot be collected. Returns the requests set free."""
        with self._alone("judge"), self._open() as db, transaction(db, write=True):
            db.execute("UPDATE request_batches SET is_open = 0")
            return db.execute("DELETE FROM batched").rowcount

    def _chosen(
        self, names: Collection[str] | None, functions: Mapping[str, Function]
    ) -> list[JudgeConfig]:
        configured = {judge.name: judge for judge in self._config().judges}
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
            raise InputError(f"{self.folder / 'study.toml'} has no [[judges]]. Add one there.")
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
