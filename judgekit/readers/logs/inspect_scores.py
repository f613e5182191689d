"""Inspect's scores as verdicts."""

from typing import Any

from judgekit.readers.logs.common import as_dict, number_of, text_of

_LABELS = {
    **dict.fromkeys(("c", "correct", "yes", "true", "pass"), 1),
    **dict.fromkeys(("i", "incorrect", "no", "false", "fail"), 0),
}
_NOT_JUDGED = ("grader_failed", "scoring_failed", "excluded")
# Older model graders give "I" when they cannot parse the judge's reply.
_UNPARSED = "Grade not found in model output"


def is_off_scale(score: object) -> bool:
    """Whether a score shows that its scorer rates or counts, so that its 1 is no "valid"."""
    number = number_of(as_dict(score).get("value"))
    return number is not None and not 0 <= number <= 1


def verdict(judge: str, score: dict[str, Any], error: str, off_scale: bool) -> dict[str, object]:
    value, explanation = score.get("value"), text_of(score.get("explanation"))
    unscored = (
        score.get("reason") in _NOT_JUDGED
        or as_dict(score.get("metadata")).get("unscored_reason")
        or explanation.startswith(_UNPARSED)
    )
    label = number = None
    if error:
        explanation = f"The sample failed: {error}"
    elif not (unscored or off_scale):
        number = number_of(value)
        label = _LABELS.get(text_of(value).strip().lower())
        if number is not None and number in (0, 1):
            label = int(number)
    return {"judge": text_of(judge), "label": label, "score": number, "explanation": explanation}
