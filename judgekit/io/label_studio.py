"""The annotations in a task of Label Studio's JSON export, and which of them count."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

# Why something on the server does not count, as a pull or an import tells it.
REASONS = {
    "drafts": "drafts that were never submitted",
    "repeats": "earlier labels by someone who labelled the item again",
    "overwritten": "labels that a colleague overwrote",
    "unknown_choices": "labels with an empty or unknown choice",
    "unknown_failures": "unknown kinds of failure, whose labels still count",
    "foreign": "labels on tasks that this study did not push",
    "outdated": "labels on a text that has been replaced",
    "deleted_tasks": "labels whose task was deleted, which are kept",
}


class Annotation(NamedTuple):
    id: int
    task: int
    user: str  # The account's number, or its email where the export has that.
    is_skip: bool
    is_overwritten: bool
    changed: str
    seconds: float | None
    values: dict[str, str]  # By the name of the layout's field. Several choices are joined.
    choice_fields: tuple[str, ...]


def annotations_of(task: dict[str, Any]) -> list[Annotation]:
    """Raises KeyError, TypeError or AttributeError if this is no task."""
    found = []
    for entry in task["annotations"]:
        author, editor = entry.get("completed_by"), entry.get("updated_by")
        values: dict[str, str] = {}
        choice_fields = []
        # The server accepts any list as a result.
        for part in entry.get("result") or ():
            if isinstance(part, dict) and isinstance(value := part.get("value"), dict):
                name = str(part.get("from_name"))
                given = value.get("choices", value.get("text", value.get("rating", "")))
                if "taxonomy" in value:  # Paths from its root, of which the ends were chosen.
                    given = [path[-1] for path in value["taxonomy"] if path]
                text = "\n".join(map(str, given)) if isinstance(given, list) else str(given)
                values[name] = f"{values[name]}\n{text}" if name in values else text
                if "choices" in value or "taxonomy" in value:
                    choice_fields.append(name)
        found.append(
            Annotation(
                id=entry.get("id") or 0,
                task=task["id"],
                user=str(_of_user(author, "email") or ""),
                is_skip=bool(entry.get("was_cancelled")),
                is_overwritten=editor is not None
                and _of_user(editor, "id") != _of_user(author, "id"),
                changed=str(entry.get("updated_at") or ""),
                seconds=seconds_of(entry.get("lead_time")),
                values=values,
                choice_fields=tuple(choice_fields),
            )
        )
    return found


def last_words(annotations: Iterable[Annotation], aside: Counter[str]) -> list[Annotation]:
    """One annotation of an item for each person: their latest, but a label before any skip."""
    chosen: dict[str, Annotation] = {}
    for found in sorted(annotations, key=lambda one: (not one.is_skip, one.changed, one.id)):
        aside["repeats"] += found.user in chosen and not chosen[found.user].is_skip
        chosen[found.user] = found
    return list(chosen.values())


def seconds_of(given: object) -> float | None:
    """A time is only a remark on a label, so one that cannot be read is left out."""
    try:
        seconds = float(str(given).replace(",", "."))
    except ValueError:
        return None
    return seconds if 0 <= seconds < math.inf else None


def described(aside: dict[str, int]) -> str:
    """
    >>> described({"drafts": 2, "repeats": 0})
    'drafts that were never submitted (2)'
    """
    return "; ".join(f"{REASONS[name]} ({aside[name]:,})" for name in REASONS if aside.get(name))


def _of_user(user: Any, key: str) -> Any:
    return user.get(key, user.get("id")) if isinstance(user, dict) else user
