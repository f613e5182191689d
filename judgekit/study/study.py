"""The class that users call. Each method makes a `Context`, and hands the work to its stage."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from numbers import Integral, Real
from pathlib import Path
from typing import Self

import pandas as pd

from judgekit import config
from judgekit.context import Context
from judgekit.errors import InputError, check_range
from judgekit.files.opening import with_encoding
from judgekit.generation import stage as generation
from judgekit.generation.check import Checked, check_generation
from judgekit.generation.imported_traces import ImportedTraces, import_traces
from judgekit.generation.running import Generated
from judgekit.generation.shards import import_shards
from judgekit.io import TableLike
from judgekit.io.importing import stage as importing
from judgekit.io.importing.chunks import ImportOptions
from judgekit.io.importing.tables import Imported, ImportedOutputs
from judgekit.judges import comparing, sets
from judgekit.judges import stage as judge
from judgekit.judges import storage as judging
from judgekit.judges.function import Function
from judgekit.judges.outcome import Judged
from judgekit.judges.storage.requests import abandon_batches
from judgekit.labeling import client, label_files, people, pulling, pushing, splitting
from judgekit.labeling.pulling import PullResult
from judgekit.labeling.pushing import Pushed
from judgekit.labeling.sheets import Sheet, write_sheet
from judgekit.labeling.storage import label_history
from judgekit.options import names_of
from judgekit.report.plan import Plan
from judgekit.report.result import AuditResult
from judgekit.store.database import transaction
from judgekit.study import grades, results, running, sampling, showing
from judgekit.study.sampling import JUDGE_ERROR
from judgekit.study.starting import write_template
from judgekit.study.status import Status, status_of

PathLike = str | os.PathLike[str]
Columns = Mapping[str, str] | None
Labels = Mapping[str, object] | None


class Study:
    """A study's folder. Every method is safe to repeat, and loses nothing if it is interrupted.

    Args:
        folder: It holds study.toml.
    """

    def __init__(self, folder: PathLike = ".") -> None:
        self.folder = Path(folder).expanduser()
        if not (self.folder / config.FILE_NAME).is_file():
            raise InputError(
                f"{self.folder.resolve()} is not a study: it has no {config.FILE_NAME}. "
                "Pass --study DIR, or start one with `judgekit init DIR`."
            )
        self._context().settings()

    def __repr__(self) -> str:
        return f"Study({str(self.folder)!r})"

    def _context(self, real_names: bool = False) -> Context:
        # No command may see a verdict that today's rules would read differently from its reply.
        return Context(self.folder, real_names, refresh=judging.apply_present_rules)

    @classmethod
    def init(
        cls,
        folder: PathLike,
        *,
        baseline: str | None = None,
        template: str = "own",
        force: bool = False,
    ) -> Self:
        """Start a study. One that exists is kept.

        Args:
            folder: Made if it is missing.
            baseline: The method with which the others are compared. By default it is `full_kv`
                if the study comes to have that method, and otherwise there is none.
            template: `own`, `laptop`, `thinking`, `replay` or `rag`.
            force: Replace the template's files, but never what the study has stored.

        Returns:
            The study.
        """
        path = Path(folder).expanduser()
        write_template(path, template, baseline, force)
        return cls(path)

    def run(
        self,
        *,
        confirm: Callable[[str], bool] | None = None,
        max_cost: float | None = None,
        batch: bool = False,
        force: bool = False,
    ) -> running.Ran:
        """Take the study as far as it can go, and write the report so far to its `audit` folder.

        Args:
            confirm: Is given the forecast. Judges that charge run only if it returns True.
            max_cost, batch: As in `judge`.
            force: Replace files of the report that were changed.

        Returns:
            What the study `needs` next, a `message`, and the `link`, `report` and `summary`.
        """
        return running.run(self._context(), confirm, max_cost, batch, force)

    def status(self) -> Status:
        """What each stage has.

        Returns:
            A dict of tables, `notes`, and the `next` command to run.
        """
        return status_of(self._context())

    def import_outputs(
        self,
        source: TableLike,
        *,
        method: str | None = None,
        task: str | None = None,
        model: str | None = None,
        format: str | None = None,
        filter: str | None = None,
        grader: str | None = None,
        tokenizer: str | None = None,
        columns: Columns = None,
        labels: Labels = None,
        replace: bool = False,
        encoding: str | None = None,
        thought_opened: bool | None = None,
        cuts: Mapping[str, float] | None = None,
    ) -> ImportedOutputs:
        """Add a table of outputs, or an evaluation log, wholly or not at all.

        Args:
            source: A DataFrame or a path.
            method, task, model: Of every output. A log needs the method.
            format: `table`, or a format of logs. By default it is found from the content.
            filter: Which of an lm-eval log's filters to take.
            grader, tokenizer: In place of those under `[import]` in study.toml.
            columns, labels, encoding: As in `judgekit.audit`.
            replace: Overwrite what the study has under these ids.
            thought_opened: Whether the prompts opened a thought. By default the outputs tell.
            cuts: By judge, the least of a log's scores that is valid.

        Returns:
            The rows `added`, `changed` and `unchanged`, the verdicts and labels that are now
            `outdated`, and the `verdicts_from_log`. `understood` says what was read.
        """
        return importing.run(
            self._context(),
            "outputs",
            source,
            method=method,
            task=task,
            model=model,
            format=format,
            filter=filter,
            grader=grader,
            tokenizer=tokenizer,
            columns=columns,
            labels=labels,
            replace=replace,
            encoding=encoding,
            thought_opened=thought_opened,
            cuts=cuts,
        )

    def grades(self, *, guessed: bool = False, disagreeing: bool = False) -> pd.DataFrame:
        """How final answers were graded.

        Args:
            guessed: Only the grades that rest on a guess.
            disagreeing: Instead, the outputs whose own `answer_correct` differs from our grade.

        Returns:
            Each one's `outcome`, `rule`, `final_answer`, `reference_answer` and `ending`.
        """
        return grades.grades(self._context(), guessed, disagreeing)

    def override_grades(self, outcomes: Mapping[str, bool | str]) -> int:
        """Set grades that no later import or release changes, unless the text is replaced.

        Args:
            outcomes: By id, True or `right`, False or `wrong`, or `no answer`.

        Returns:
            How many were set.
        """
        return grades.override(self._context(), outcomes)

    def import_verdicts(
        self,
        source: TableLike,
        *,
        columns: Columns = None,
        labels: Labels = None,
        invert: Collection[str] = (),
        cuts: Mapping[str, float] | None = None,
        replace: bool = False,
        encoding: str | None = None,
        judge_columns: Collection[str] = (),
        swapped: Mapping[str, str] | None = None,
    ) -> Imported:
        """Add verdicts on the rubric's scale, in long form or with a column for each judge.

        Args:
            source, columns, labels, replace, encoding: As in `import_outputs`.
            invert: Judges whose 1 means invalid.
            cuts: By judge that gives scores, the least that is valid.
            judge_columns: The judges' columns in a wide table. Its other columns are ignored.
            swapped: For a judge of pairs, the column of its verdicts when b was shown first.

        Returns:
            The same counts.
        """
        return importing.run(
            self._context(),
            "verdicts",
            source,
            columns=columns,
            labels=labels,
            invert=invert,
            cuts=cuts,
            replace=replace,
            encoding=encoding,
            rater_columns=judge_columns,
            swapped=swapped,
        )

    def import_human(
        self,
        source: TableLike,
        *,
        columns: Columns = None,
        labels: Labels = None,
        replace: bool = False,
        annotator: str | None = None,
        kind: str | None = None,
        encoding: str | None = None,
        human_columns: Collection[str] = (),
    ) -> Imported:
        """Add labels from a table (long or wide), a sheet, or an export of Label Studio.

        Args:
            source, columns, labels, encoding: As in `import_outputs`.
            replace: Accept labels that were also given to an earlier text.
            annotator, kind: For the rows that have none. The kind is `human` or `model`.
            human_columns: The annotators' columns in a wide table. Its other columns are ignored.

        Returns:
            The same counts.
        """
        constants = _given(annotator=annotator, kind=kind)
        options = ImportOptions(columns or {}, labels or {}, replace, constants)
        study = self._context()
        options = options._replace(
            rater_columns=names_of(human_columns), baseline=study.settings().baseline
        )
        with study.open() as db:
            return label_files.import_labels(db, with_encoding(source, encoding), options)

    def import_perturbed(
        self,
        source: TableLike,
        *,
        columns: Columns = None,
        replace: bool = False,
        encoding: str | None = None,
    ) -> Imported:
        """Add runs whose trace claimed a wrong answer. They enter no rate and no draw.

        Args:
            source, columns, replace, encoding: As in `import_outputs`.

        Returns:
            The same counts.
        """
        return importing.run(
            self._context(),
            "perturbed",
            source,
            columns=columns,
            replace=replace,
            encoding=encoding,
        )

    def import_retrieval(
        self,
        source: TableLike,
        *,
        columns: Columns = None,
        replace: bool = False,
        encoding: str | None = None,
    ) -> Imported:
        """Add each method's ranked passages.

        Args:
            source, columns, replace, encoding: As in `import_outputs`.

        Returns:
            The same counts, of lists, which are replaced whole.
        """
        return importing.run(
            self._context(),
            "retrieval",
            source,
            columns=columns,
            replace=replace,
            encoding=encoding,
        )

    def import_relevance(
        self,
        source: TableLike,
        *,
        columns: Columns = None,
        replace: bool = False,
        encoding: str | None = None,
    ) -> Imported:
        """Add how relevant each passage is to each question.

        Args:
            source, columns, replace, encoding: As in `import_outputs`.

        Returns:
            The same counts.
        """
        return importing.run(
            self._context(),
            "relevance",
            source,
            columns=columns,
            replace=replace,
            encoding=encoding,
        )

    def import_traces(
        self,
        source: TableLike,
        *,
        task: str | None = None,
        columns: Columns = None,
        replace: bool = False,
        encoding: str | None = None,
    ) -> ImportedTraces:
        """Add traces of the tasks' questions. `generate` replays them, and writes the rest.

        Args:
            source, columns, replace, encoding: As in `import_outputs`.
            task: Of every trace.

        Returns:
            The traces `added`, `changed` and `unchanged`, and the questions `without` one.
        """
        source = with_encoding(source, encoding)
        return import_traces(self._context(), source, task, columns or {}, replace)

    def import_shards(
        self, files: PathLike | Iterable[PathLike], *, replace: bool = False
    ) -> Generated:
        """Merge the files of `generate(shard=...)`, wholly or not at all.

        Args:
            files: Shard files, or a folder of them.
            replace: As in `generate`.

        Returns:
            The counts of `generate`.
        """
        return import_shards(self._context(), files, replace)

    def generate(
        self, *, replace: bool = False, shard: str | None = None, traces_only: bool = False
    ) -> Generated:
        """Generate what study.toml asks for and the study lacks, storing each question when done.

        Args:
            replace: Redo outputs that were made with other settings.
            shard: Such as `"2/8"`. That part goes into a file, and the study stays as it is.
            traces_only: Stop after the traces, so that their server can give up the GPU.

        Returns:
            The new `outputs`, `perturbed` runs and `cut_off` outputs, the `unchanged` and the
            `missing` ones, and a shard's `file`.
        """
        return generation.run(self._context(), replace, shard, traces_only)

    def check_generation(self) -> Checked:
        """Test and time the engine with this study's model, on this hardware. It stores nothing.

        Returns:
            Whether every check `passed`, and the `text` to read or to paste into a bug report.
        """
        return check_generation(self._context())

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
        labelled: bool = False,
    ) -> Judged:
        """Get the verdicts that are missing.

        Args:
            judges: Names in study.toml. By default all, unless `functions` are given.
            functions: Python callables that judge, by name.
            dry_run: Forecast the tokens and the price, and send nothing.
            limit: The most requests for each judge.
            max_cost: The most dollars for this call.
            retry_failed: Also send the requests whose reply failed.
            probes: Judge this many outputs again, unchanged and after harmless edits. With a
                `[rewriter]`, they are also judged after a rewrite to one style and length.
            batch: Use the providers' batches.
            wait: Stay until the batches have ended.
            collect: Only fetch the batches that have ended.
            labelled: Only try the judges on the labelled outputs: the tune ones, if there are any.

        Returns:
            A dict of `judges`, with counts and costs, and `notes`. A judge that stops does not
            raise: its row has the reason under `stopped`.
        """
        check_range("limit", 1 if limit is None else limit, Integral, 1, 10**9)
        limit = 0 if collect else limit
        options = judge.JudgeOptions(
            limit, max_cost, retry_failed, probes, batch, wait, functions or {}, labelled
        )
        return (judge.plan if dry_run else judge.run)(self._context(), judges, options)

    def compare(self, first: str, second: str) -> comparing.Comparison:
        """Set two judges side by side, on the tune labels if there are any.

        Args:
            first, second: Names of verdicts, as `status` gives them.

        Returns:
            The `differences` in kappa, false alarms and misses, the outputs that were mended or
            broken as `changes`, the `costs` of 1,000 outputs, and `notes`.
        """
        return comparing.compare(self._context(), first, second)

    def show(
        self, id: str | None = None, *, question: str | None = None, prompt: str | None = None
    ) -> showing.Showing:
        """An output with all its verdicts and labels, a question's outputs, or a judge's prompt.

        Args:
            id: Of an output.
            question: Its id or its text, or the id of one of its outputs.
            prompt: A judge's name. With `id`, the prompt is the one for that output.

        Returns:
            A dict of `outputs` or of `messages`, which prints as text.
        """
        return showing.show(self._context(), id, question, prompt)

    def replies(self) -> pd.DataFrame:
        """What each judge replied about each output.

        Returns:
            The raw replies, with failures and probes.
        """
        with self._context().open() as db:
            return judging.replies(db)

    def set_aside(self, name: str) -> None:
        """Leave a set of verdicts out of audits and exports. Its paid replies are kept.

        Args:
            name: As `status` gives it.
        """
        study = self._context()
        with study.alone("judge"), study.open() as db, transaction(db, write=True):
            sets.set_aside(db, name)

    def abandon_batches(self) -> int:
        """Stop waiting for batches that cannot be collected.

        Returns:
            The number of requests set free.
        """
        study = self._context()
        with study.alone("judge"), study.open() as db:
            return abandon_batches(db)

    def plan(
        self,
        budgets: Sequence[int] | None = None,
        *,
        judge_error: float = JUDGE_ERROR,
        target: str | None = None,
    ) -> Plan:
        """Forecast what labels would buy.

        Args:
            budgets: Totals of labels. By default 100 to 1,600.
            judge_error: The share of verdicts taken to be wrong, until there are 50 labels.
            target: As in `audit`.

        Returns:
            The `widths` of intervals to expect, the undecided `claims`, and their `basis`.
        """
        return sampling.plan(self._context(), budgets, judge_error, target)

    def sample(self, n: int, *, seed: int | None = None) -> pd.DataFrame:
        """Draw a wave. The last one is returned again if it is the same and has no label yet.

        Args:
            n: How many outputs to draw.
            seed: By default the study's.

        Returns:
            The wave's part of the design, in labelling order.
        """
        return sampling.run(self._context(), n, seed)

    def label_serve(self, *, port: int | None = None) -> AbstractContextManager[client.Server]:
        """Have Label Studio up for a `with` block. A server that already runs is left running.

        If another command, such as a pull, has started one for itself, this waits for its end.

        Args:
            port: Of the embedded server. By default that in study.toml.

        Returns:
            A context that gives the server's `url` and `invite_link`.
        """
        return client.reached(self._context(), port, is_lasting=True)

    def label_push(self, *, restart: bool = False) -> Pushed:
        """Queue the drawn outputs in Label Studio.

        Args:
            restart: Accept a changed rubric, and have the sample labelled again.

        Returns:
            The tasks `added`, `present`, `overlapping` and `removed`, and the project's `link`.
        """
        return pushing.push(self._context(), restart)

    def label_pull(self) -> PullResult:
        """Fetch the labels of all the study's projects.

        Returns:
            The labels `added`, `changed`, `unchanged` and `withdrawn`, the `skips`, what was
            `set_aside`, and the `missing_projects`.
        """
        return pulling.pull(self._context())

    def label_adjudicate(self) -> Pushed:
        """Pull, and queue the outputs on which annotators disagree as a second blind project.

        Returns:
            The counts of `label_push`, the `reviewers` who can begin, and in `who` the advice.
        """
        return pushing.adjudicate(self._context())

    def label_recheck(self) -> Pushed:
        """Pull, and queue the labels that contradict the judges for a blind second reading.

        Returns:
            As `label_adjudicate`.
        """
        return pushing.recheck(self._context())

    def label_people(
        self,
        *,
        adjudicator: str | None = None,
        annotator: str | None = None,
        reset_password: str | None = None,
        close: str | None = None,
        merge: tuple[str, str] | None = None,
    ) -> people.People:
        """List the accounts on the embedded server, after any of these changes.

        Args:
            adjudicator: The email of someone who is to adjudicate too.
            annotator: Of someone who is to adjudicate no more.
            reset_password: Of an account that gets a new password, and is open again.
            close: Of an account to close. Its labels stay, and the invite link changes.
            merge: Two accounts of one person. The first's labels go to the second, and it closes.

        Returns:
            The `accounts`, any new `password`, and the `invite_link`.
        """
        study = self._context()
        return people.manage(study, adjudicator, annotator, reset_password, close, merge)

    def label_sheet(
        self,
        out: PathLike,
        *,
        adjudicate: bool = False,
        recheck: bool = False,
        kind: str = "human",
        restart: bool = False,
        force: bool = False,
    ) -> Sheet:
        """Write what still wants labels as a blind sheet, for `import_human`.

        Args:
            out: It ends in .csv or .xlsx.
            adjudicate: Write the disputed outputs instead.
            recheck: Write those of `label_recheck` instead.
            kind: Whose labels are wanted: `human` or `model`.
            restart: As in `label_push`.
            force: Also replace a file that judgekit did not write, or that was changed since.

        Returns:
            The sheet's `path`, its `guide`, and how many `rows` and `overlapping` items it has.
        """
        path = Path(out).expanduser()
        return write_sheet(
            self._context(),
            path,
            adjudicate=adjudicate,
            recheck=recheck,
            kind=kind,
            restart=restart,
            force=force,
        )

    def label_split(self, tune: float = 0.3) -> dict[str, int]:
        """Set labels apart, at random and for good, on which judges may be tuned.

        Args:
            tune: The share of the labelled outputs that the tune split should then hold.

        Returns:
            How many are for `tune`, and how many for `test`.
        """
        check_range("tune", tune, Real, 0.01, 0.9)
        study = self._context()
        with study.open() as db, transaction(db, write=True):
            return splitting.split(db, tune, study.settings().seed)

    def label_history(self) -> pd.DataFrame:
        """Every label ever imported.

        Returns:
            The labels, oldest first. `current` marks those that count, and `scale` says what each
            label is on.
        """
        with self._context().open() as db:
            return label_history(db)

    def audit(
        self, *, target: str | None = None, names: bool = False, labels_chosen: str | None = None
    ) -> AuditResult:
        """Audit the study with the design of its draws.

        Args:
            target, labels_chosen: As in `judgekit.audit`. By default those in study.toml.
            names: Use the annotators' real names, and not pseudonyms.

        Returns:
            The result. Nothing is written until its `save` is called.
        """
        study = self._context(real_names=names)
        return results.audit(study, target=target, labels_chosen=labels_chosen)

    def export(
        self, folder: PathLike, *, names: bool = False, anonymise: bool = False, force: bool = False
    ) -> Path:
        """Write the study's tables as plain files, with a manifest.

        Args:
            folder: Made if it is missing.
            names: Write the annotators' real names, and not pseudonyms.
            anonymise: Also leave out their notes.
            force: As in `label_sheet`.

        Returns:
            The manifest's path.
        """
        study = self._context(real_names=names)
        return results.export(study, Path(folder).expanduser(), anonymise, force)


def _given(**values: str | None) -> dict[str, str]:
    return {name: value for name, value in values.items() if value is not None}
