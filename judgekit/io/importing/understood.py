"""What an import of outputs made of its file, so that a misreading shows at once."""

from collections import Counter
from typing import Any

from judgekit.errors import listed
from judgekit.report.wording import and_list, plural


def understood(methods: list[dict[str, Any]], unfinished: int | None, is_prose: bool) -> list[str]:
    """`unfinished` is None unless the prompts are taken to have opened a thought.

    `is_prose` says that the reference answers were too long to grade by.
    """
    total = Counter[str]()
    for row in methods:
        total.update({name: int(n) for name, n in row.items() if isinstance(n, int | float)})
    graders = sorted(
        {name for row in methods for name in (row["graders"] or "").split(",") if name}
    )
    names = listed(row["method"] for row in methods)
    said = [f"Read {plural(total['outputs'], 'row')} of {plural(len(methods), 'method')}: {names}."]
    if graded := total["graded"]:
        by = f"the grader {and_list(graders)}" if graders else "the file"
        shares = f"{total['correct'] / graded:.1%} right"
        if graders:
            shares += f", {total['no_answer'] / graded:.1%} without an answer"
        said.append(f"Graded by {by}: {graded:,}, with {shares}.")
    if is_prose:
        said.append(
            "Most reference answers are long texts, which a right answer need not repeat, so they "
            "were not used for grading. If no output is graded, all are audited. To grade by them "
            "anyway, pass --grader f1 or --grader contains."
        )
    elif not graded:
        said.append(
            "None is graded. That needs a reference_answer or answer_correct (see --column)."
        )
    if unfinished is not None:
        said.append(
            f"The prompts seem to open a thought, so the {unfinished:,} outputs that close none "
            "have no answer. If they do not, pass --no-thought-opened and --replace."
        )
    if total["degenerate"]:
        said.append(f"Degenerate: {total['degenerate']:,}. `judgekit status` has them by kind.")
    if total["guessed"]:
        said.append(
            f"Grades that rest on a guess: {total['guessed']:,}. See `judgekit grades --guessed`."
        )
    if total["graded_by_the_file"]:
        said.append(
            "`judgekit grades --disagreeing` lists where ours would differ from the file's."
        )
    return said
