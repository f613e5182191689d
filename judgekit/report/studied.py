"""What was studied, for a reader who has only the report."""

from judgekit.report.blocks import Answer
from judgekit.report.tables import Tables
from judgekit.report.wording import and_list


def studied(tables: Tables) -> list[Answer]:
    about, words, facts = tables.about, tables.words, tables.facts
    models = facts.get("judge_models", {})
    judges = [f"{name} ({models[name]})" if name in models else name for name in about["judges"]]
    criterion = f"Whether each {words.judged} is {words.valid}"
    if rubrics := sorted(set(facts.get("rubrics", {}).values())):
        criterion += f", by the rubric {and_list(rubrics)}"
    found = {
        "Models": and_list(about["models"]),
        "Tasks": and_list(about["tasks"]),
        "Methods": _methods(tables),
        "Criterion": criterion,
        "Judges": and_list(judges),
        "Labels": _labels(tables),
    }
    return [Answer(name, f"{text}.") for name, text in found.items() if text]


def _methods(tables: Tables) -> str:
    about = tables.about
    if not about["has_gaps"]:
        return and_list(about["methods"]) if len(about["methods"]) > 1 else ""
    others = [name for name in about["methods"] if name != tables.baseline]
    return f"{and_list(others)}, against {tables.baseline_name}"


def _labels(tables: Tables) -> str:
    about = tables.about
    if not about["n_labelled"]:
        return ""
    how = "assumed to be a random sample within method, length and verdict"
    if about["n_known"] == about["n_audited"]:
        how = f"which cover all the {tables.words.outputs}"
    elif about["has_design"]:
        how = "drawn at random within strata, with known probabilities"
    elif about["signs_of_selection"]:
        how = "which do not look like a random sample"
    elif about["settings"]["labels_chosen"] == "by_label":
        how = f"chosen to hold set numbers of {tables.words.valid} and {tables.words.invalid} ones"
    return f"{about['n_labelled']:,} {tables.words.labels}, {how}"
