"""The sections on further evidence: grades, answers, retrieval, perturbation and budgets."""

import math
from functools import partial
from typing import Any

import pandas as pd

from judgekit.degeneracy import KINDS
from judgekit.records import ALL, WRONG_CHAIN
from judgekit.report import figures
from judgekit.report.blocks import (
    Block,
    Plot,
    Section,
)
from judgekit.report.display import (
    Cell,
    Column,
    DisplayTable,
    described,
    estimate,
    estimate_cell,
    footnotes,
    signed_points,
    undefined_cell,
)
from judgekit.report.tables import Tables, where
from judgekit.report.wording import (
    UNDEFINED,
    capitalised,
    count,
    p_value,
    size,
)


def outputs_section(tables: Tables) -> Section | None:
    """Degenerate outputs, and the grades that rest on a guess."""
    kinds, rules = tables.rows("degenerate_outputs"), tables["answer_rules"]
    blocks: list[Block] = []
    if kinds[list(KINDS)].to_numpy().any():
        blocks.append(_degenerate_table(tables, kinds).saved_as("degenerate_outputs"))
        if len(tables["sensitivity"]):
            blocks.append("The sensitivity section has the gap without them.")
    rules = where(rules, model=ALL, task=ALL).rename(columns={"count": "found"})
    if where(rules, is_guess=True).found.any():
        blocks.append(_rules_table(rules))
    if not blocks:
        return None
    return Section("outputs", "Outputs and their grades", blocks, link="Outputs")


def _degenerate_table(tables: Tables, kinds: pd.DataFrame) -> DisplayTable:
    headings = zip(KINDS, ("Loops", "Empty", "Thought never ends"), strict=True)
    return described(
        kinds,
        "Degenerate outputs. An output is of one kind, and a loop comes first.",
        {"Method": "method"},
        [
            Column("Outputs", "n", count),
            *(Column(heading, partial(_share_cell, kind)) for kind, heading in headings),
            Column(f"{capitalised(tables.words.outputs)} among them", "audited", count),
        ],
    )


def _rules_table(rules: pd.DataFrame) -> DisplayTable:
    columns = []
    for row in rules.drop_duplicates("rule").itertuples():
        heading = capitalised(row.rule) + (" (a guess)" if row.is_guess else "")
        columns.append(Column(heading, partial(_share_cell, "found"), rule=row.rule))
    caption = (
        "How each final answer was found. A guess takes a value that the reply did not call "
        "its answer."
    )
    return described(rules, caption, {"Method": "method"}, columns)


def _share_cell(field: str, row: Any) -> Cell:
    """A count, with its share of the row's outputs underneath."""
    part = getattr(row, field)
    return Cell(count(part), f"{part / row.n:.1%}" if part else "")


def quality_section(tables: Tables) -> Section | None:
    """Accuracy, token F1, right but unsupported answers, and the size of the cache."""
    has_f1, has_size = (len(tables[name]) > 0 for name in ("token_f1", "cache_size"))
    is_rag = tables.about["settings"]["criterion"] == "faithfulness" and tables.about["graded"]
    is_rag = is_rag and tables.scale.is_binary
    if not (has_f1 or has_size or is_rag):
        return None
    texts: list[str] = []
    shown = [_answer_table(tables).saved_as("answers")]
    if is_rag:
        texts.append(
            "An answer can be right although the passages do not support it. Accuracy cannot show "
            "that."
        )
        shown.append(_unsupported_table(tables).saved_as("unsupported"))
    if has_size:
        texts.append("The size is what the prefilled cache would take to store.")
    title = "Accuracy and cache size" if has_size else "Accuracy"
    return Section("quality", title, [" ".join(texts), *shown], link="Accuracy")


def _answer_table(tables: Tables) -> DisplayTable:
    about, f1, sizes = tables.about, tables.rows("token_f1"), tables.rows("cache_size")

    def change(row: Any) -> Cell | str:
        return "" if row.method == tables.baseline else _change_cell(row)

    caption = "The answers in percent, with 95% intervals."
    columns = [Column("Outputs", "n", count, origin="accuracy")]
    if about["graded"]:
        heading = "Containment match" if about["graders"] == ["contains"] else "Accuracy"
        columns.append(Column(heading, estimate(), origin="accuracy"))
    if len(f1):
        columns.append(Column("Token F1", estimate(), origin="token_f1"))
        columns.append(Column("Change in F1", change, origin="token_f1"))
        caption += " The change is from the baseline, on the same questions."
    if len(sizes):
        columns.append(Column("Mean cache size", _size_cell, origin="cache_size"))
        columns.append(Column("Of the baseline's", _relative_size_cell, origin="cache_size"))
    rows = [tables.rows("accuracy", method=x).assign(origin="accuracy") for x in about["methods"]]
    rows += [f1.assign(origin="token_f1"), sizes.assign(origin="cache_size")]
    stacked = pd.concat(one for one in rows if len(one))
    stacked = stacked[stacked.method.isin(about["methods"])]
    remarks = footnotes(where(stacked, origin="token_f1").dropna(subset="estimate"), "method")
    return described(stacked, caption, {"Method": "method"}, columns, remarks)


def _change_cell(row: Any) -> Cell:
    """The paired change from the baseline, with its sign test as the note."""
    if math.isnan(row.change_estimate):
        return Cell(UNDEFINED, note="no question has the baseline's figure too", style="undefined")
    cell = estimate_cell(row, signed_points, "change_")
    test = f"{count(row.worse)} questions worse, {count(row.better)} better"
    return cell._replace(note=f"{test}; sign test p: {p_value(row.p_value)}")


def _size_cell(row: Any) -> Cell:
    if not row.n:
        return undefined_cell(row)
    return Cell(size(row.mean_bytes), f"{row.mean_bytes:,.0f} bytes")


def _relative_size_cell(row: Any) -> Cell:
    if not row.n or math.isnan(row.share_of_baseline):
        return undefined_cell(row)
    return Cell(f"{row.share_of_baseline:.1%}")


def _unsupported_table(tables: Tables) -> DisplayTable:
    rwac = tables.without_a_pool_of_one("rwac")
    return described(
        rwac[rwac.method != ALL],
        "Right but unsupported, in percent of all outputs, with 95% intervals.",
        {"Method": "method"},
        tables.estimator_columns(),
    )


def retrieval_section(tables: Tables) -> Section | None:
    """The metrics of each method's ranked passages, and their change from the baseline."""
    metrics, baseline = tables.rows("retrieval_metrics"), tables.baseline
    if metrics.empty:
        return None
    names = metrics.metric.unique()
    titles = {one: capitalised(one).replace("Mrr", "MRR").replace("Ndcg", "nDCG") for one in names}
    known = metrics.assign(title=metrics.metric.map(titles)).dropna(subset="estimate")
    levels = described(
        metrics,
        "Retrieval in percent, with 95% intervals.",
        {"Method": "method"},
        [Column("Questions", "n", count)]
        + [Column(title, estimate(), metric=name) for name, title in titles.items()],
        footnotes(known, "method", "title"),
    )
    changes = described(
        metrics[metrics.method != baseline],
        f"The change from {baseline} on the same questions, with paired 95% intervals.",
        {"Method": "method"},
        [Column("Questions", "n_pairs", count)]
        + [Column(title, _change_cell, metric=name) for name, title in titles.items()],
    )
    blocks: list[Block] = [
        "These figures are of the ranked passages alone, and say nothing of the answers. A passage "
        "without a relevance label counts as irrelevant.",
        levels.saved_as("retrieval"),
        changes.saved_as("retrieval_changes"),
    ]
    return Section("retrieval", "Retrieval", blocks)


def perturbation_section(tables: Tables) -> Section | None:
    """How answers move when the trace claims a wrong one."""
    if tables["perturbation"].empty:
        return None
    text = (
        "A claim of a wrong answer was put into the trace. Fidelity is the share of answers "
        "that stay as in the same method's unperturbed run, and the bias rate is the share "
        "that become the claimed answer. A method that has dropped the claim from its cache "
        "may score well on both. No judge is involved, and these runs enter no other rate."
    )
    if WRONG_CHAIN in set(tables["perturbation"].position):
        text += (
            f" Under {WRONG_CHAIN}, the middle of the trace was replaced by the end of another "
            "seed's trace that led to a wrong answer. Only questions with such a seed take part, "
            "so it is left out of “all”."
        )
    caption = "By the position of the claim. Lines are 95% intervals."
    draw = partial(figures.draw_perturbation, tables)
    plot = Plot("perturbation", draw, f"Perturbation. {caption}", caption)
    shown = _perturbation_table(tables).saved_as("perturbation")
    return Section("perturbation", "Perturbation", [text, plot, shown])


def _perturbation_table(tables: Tables) -> DisplayTable:
    moved = tables.without_a_pool_of_one("perturbation")
    columns = [Column("Runs", "n", count)]
    for statistic, group in {"fidelity": "Fidelity", "bias_rate": "Bias rate"}.items():
        for position in moved.position.unique():
            heading = "all" if position == ALL else position
            picked = {"statistic": statistic, "position": position}
            columns.append(Column(heading, estimate(), group=group, **picked))
    return described(
        moved,
        "Fidelity and bias rate in percent, by the position of the claim, with 95% intervals.",
        {"Method": "method"},
        columns,
        footnotes(moved.dropna(subset="estimate"), "method"),
    )


def budgets_section(tables: Tables) -> Section | None:
    """Accuracy, the rate and fidelity against the budget."""
    plots = []
    for unit, rows in tables.rows("curves").dropna(subset="estimate").groupby("unit", sort=False):
        remarks = "".join(f"{capitalised(remark)}. " for remark in _shared_remarks(rows))
        caption = (
            f"By the budget in {unit}. Upright lines are 95% intervals, and level lines are "
            f"methods that have no budget. {remarks}The numbers are in curves.csv."
        )
        draw = partial(figures.draw_budget, tables, unit)
        plots.append(Plot(f"budget_{unit}", draw, f"Budgets. {caption}", caption))
    return Section("budgets", "Budgets", plots) if plots else None


def _shared_remarks(curves: pd.DataFrame) -> list[str]:
    """The remarks that hold for every point of some quantity."""
    found = []
    for _, notes in curves.groupby("quantity", sort=False)["remarks"]:
        found += [remark for remark in notes.iloc[0] if all(remark in each for each in notes)]
    return list(dict.fromkeys(found))
