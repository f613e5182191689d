"""What each stage of a study has, and what to run next."""

from typing import Any

from judgekit.context import Context
from judgekit.generation import stage as generation
from judgekit.io.importing import stage as importing
from judgekit.judges import stage as judging
from judgekit.labeling import stage as labeling
from judgekit.report.wording import aligned, printable
from judgekit.store.status import count_late

STAGES = (generation, judging, labeling, importing)


class Status(dict[str, Any]):
    """Plain values, as `judgekit status --json` prints them, that show themselves as tables."""

    def __repr__(self) -> str:
        blocks = [f"Baseline: {self['baseline'] or 'none, so the methods are only ranked'}"]
        if self["scale"] != "binary":
            blocks[0] += f"\nScale: {self['scale']}"
        for name, rows in self.items():
            if name in ("baseline", "scale", "notes", "next"):
                continue
            if rows:
                columns = [key for key in rows[0] if key != "in_no_draw"]
                cells = [[_cell(row[key]) for key in columns] for row in rows]
                blocks.append(aligned([[key.replace("_", " ") for key in columns], *cells]))
            elif name in ("methods", "judges", "waves", "annotators"):
                blocks.append(f"No {'outputs' if name == 'methods' else name} yet.")
        blocks += [f"Note: {note}" for note in self["notes"]]
        return printable("\n\n".join([*blocks, f"Next: {self['next']}"]))


def _cell(value: object) -> str:
    return f"{value:,}" if type(value) in (int, float) else "-" if value is None else str(value)


def status_of(study: Context) -> Status:
    """Every stage's tables and notes, and the first command that some stage is waiting for."""
    with study.open() as db:
        generate, judge, label, imports = (stage.status(study, db) for stage in STAGES)
    status = Status(baseline=study.settings().baseline or None, scale=study.scale.name)
    notes = []
    for part in (imports, generate, judge, label):
        status.update(part.tables)
        notes += part.notes
    is_waiting = any(wave["waiting"] for wave in status["waves"])
    steps = (
        generate.due,
        imports.due,
        judge.due,
        not status["judges"] and "judgekit import verdicts FILE (or add [[judges]] to study.toml)",
        (count_late(status) or not (status["waves"] or status["annotators"]))
        and "judgekit sample -n N (judgekit plan helps to choose N)",
        label.due,
        is_waiting and "judgekit label push (or judgekit label sheet --out FILE, without a server)",
        "judgekit audit",
    )
    status.update(notes=notes, next=next(filter(None, steps)))
    return status
