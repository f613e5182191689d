"""The summary that opens every form of the report, and its form for a terminal."""

from typing import Any

from judgekit.records import ALL
from judgekit.report.answers import further_findings, main_result, scope_sentence
from judgekit.report.blocks import Answer
from judgekit.report.caveats import caveats
from judgekit.report.concerns import concerns, next_step
from judgekit.report.display import (
    Cell,
    Column,
    DisplayTable,
    described,
    estimate_cell,
    named_rows,
)
from judgekit.report.judges import findings_cell
from judgekit.report.recommendation import which_judge
from judgekit.report.tables import Tables, remembered, where
from judgekit.report.wording import (
    UNDEFINED,
    aligned,
    and_list,
    capitalised,
    coefficient,
    dollars,
    kappa_word,
    plain,
    points,
    rank_range,
    span,
    wrapped,
)

_RANKS_AND_GAPS = "The ranks hold for all methods at once, so they are more cautious than the gaps."


@remembered
def in_brief(tables: Tables) -> list[Answer]:
    """What was found, which judge to trust, what most threatens that, and what to do next."""
    gravest = concerns(tables)[0]
    threat = Answer("What most threatens this?", gravest.text, gravest.lead)
    return [main_result(tables), which_judge(tables), threat, next_step(tables)]


def other_concerns(tables: Tables) -> list[Answer]:
    """The lesser threats, each with its advice unless that is the next step."""
    found, step = [], next_step(tables).lead
    for lead, text, advice in concerns(tables)[1:]:
        if advice and not step.startswith(f"Next, {advice.step.removesuffix('.')}"):
            text = " ".join(filter(None, [text, capitalised(advice.step), advice.how]))
            found.append(Answer("What else threatens this?", text, lead, advice.command))
        else:
            found.append(Answer("What else threatens this?", text, lead))
    return found


@remembered
def in_detail(tables: Tables) -> list[Answer]:
    """The further findings, and how far they could move."""
    return further_findings(tables) + caveats(tables)


def terminal_summary(tables: Tables) -> str:
    """The summary as plain text."""
    blocks = [
        wrapped(scope_sentence(tables)),
        *map(_paragraph, in_brief(tables)),
        _leaderboard_as_text(tables),
        _gaps_as_text(tables) if tables.about["has_gaps"] else "",
        _judges_as_text(tables),
        *map(_paragraph, other_concerns(tables)),
        "\n".join(wrapped(f"Note: {note}") for note in tables.about["notes"]),
    ]
    return plain("\n\n".join(filter(None, blocks)))


def _paragraph(answer: Answer) -> str:
    """A command gets a line of its own, so that it can be copied."""
    text = wrapped(answer.in_full)
    return f"{text}\n    {answer.command}" if answer.command else text


def studied(tables: Tables) -> list[Answer]:
    """What was studied, for a reader who has only the report."""
    about, facts = tables.about, tables.facts
    models = facts.get("judge_models", {})
    judges = [f"{name} ({models[name]})" if name in models else name for name in about["judges"]]
    criterion = capitalised(tables.words.criterion)
    if rubrics := sorted(set(facts.get("rubrics", {}).values())):
        criterion += f", by the rubric {and_list(rubrics)}"
    methods = and_list(about["methods"]) if len(about["methods"]) > 1 else ""
    if about["has_gaps"]:
        others = [name for name in about["methods"] if name != tables.baseline]
        methods = f"{and_list(others)}, against {tables.baseline_name}"
    found = {
        "Models": and_list(about["models"]),
        "Tasks": and_list(about["tasks"]),
        "Methods": methods,
        "Criterion": criterion,
        "Judges": and_list(judges),
    }
    return [Answer(name, f"{text}.") for name, text in found.items() if text]


def scorecard(tables: Tables) -> DisplayTable:
    """A line for each judge, then the annotators' own agreement and the labels' figure."""
    about, words, costs = tables.about, tables.words, tables.facts.get("costs", {})
    lines = {judge: _judges_line(tables, judge) for judge in about["judges"]}
    terms = []
    if about["n_labelled"]:
        terms.append(
            f"{words.kappa} is agreement with the labels, where 0 is chance and 1 is perfect"
        )
        among = named_rows(tables.rows("annotator_agreement", annotator=ALL))
        if agreement := _agreement_cells(tables, among):
            name = f"Each {words.labeller} vs the others"
            lines[name] = agreement | {"Findings": Cell("")}
            terms.append(f"the row “{name}” is not directly comparable with the judges' rows")
        if figure := _figure_cells(tables, estimator="corrected"):
            marked = {name: cell._replace(style="corrected") for name, cell in figure.items()}
            lines[words.corrected] = marked | {"Findings": Cell("")}
        if tables.scale.is_binary:
            terms.append(
                f"wrong rejections are a percentage of the {words.valid} outputs, and wrong "
                f"acceptances are a percentage of the {words.invalid} ones"
            )
    if any(cost is not None for cost in costs.values()):
        for judge in about["judges"]:
            lines[judge]["Cost"] = Cell(dollars(costs.get(judge)))
    headings = list(dict.fromkeys(heading for line in lines.values() for heading in line))
    headings.sort(key=lambda heading: heading in ("Findings", "Cost"))
    rows = [
        [Cell(name), *(line.get(heading, Cell(UNDEFINED)) for heading in headings)]
        for name, line in lines.items()
    ]
    subject = (
        "How each judge compares with the labels"
        if about["n_labelled"]
        else "What each judge finds"
    )
    caption = f"{subject}. Brackets hold 95% intervals."
    return DisplayTable(caption, ["Judge", *headings], rows, footnotes=terms)


def _judges_line(tables: Tables, judge: str) -> dict[str, Cell]:
    if judge in tables.failed_judges:
        return {"Findings": Cell("Failed, and gave no verdicts", style="words yes")}
    agreement = tables.rows("agreement", method=ALL, length_bin=ALL, judge=judge)
    line = _agreement_cells(tables, named_rows(agreement)) if tables.about["n_labelled"] else {}
    if judge not in tables.about["trials"]:
        line |= _figure_cells(tables, judge=judge)
    for row in named_rows(tables.rows("position_bias", judge=judge).dropna(subset="estimate")):
        line["Favours the first by"] = estimate_cell(row, tables.words.signed)
    text, is_fault = findings_cell(tables, judge)
    return line | {"Findings": Cell(text, style="words yes" if is_fault else "words")}


def _agreement_cells(tables: Tables, rows: list[Any]) -> dict[str, Cell]:
    """Kappa with its word, and any error rates, from one rater's rows of agreement."""
    headings = {"false_alarm_rate": "% wrongly rejected", "miss_rate": "% wrongly accepted"}
    cells = {}
    for row in rows:
        if row.statistic.endswith("kappa"):
            cell = estimate_cell(row, coefficient)
            text = f"{cell.text} {kappa_word(row.estimate)}" if cell.detail else cell.text
            cells[capitalised(tables.words.kappa)] = cell._replace(text=text)
        elif row.statistic in headings:
            cells[headings[row.statistic]] = estimate_cell(row, points)
    return cells


def _figure_cells(tables: Tables, **estimator: str) -> dict[str, Cell]:
    """The headline figure by one estimator. Pairs have none unless there is a baseline."""
    words = tables.words
    if tables.about["compressed"]:
        rows = tables.rows("gaps", method=tables.pool, length_controlled=False)
        return {"Gap": estimate_cell(named_rows(where(rows, **estimator))[0], words.signed)}
    if tables.scale.is_pairwise:
        return {}
    (row,) = named_rows(where(tables.rows("rates", method=ALL), **estimator))
    return {capitalised(words.rate_heading): estimate_cell(row, words.number)}


def _judges_as_text(tables: Tables) -> str:
    """The scorecard, with the findings under it, where they have room."""
    table = scorecard(tables)
    at = table.header.index("Findings")
    rows = [table.header, *([cell.text for cell in row] for row in table.cells)]
    figures = aligned([[*row[:at], *row[at + 1 :]] for row in rows]) if at > 1 else ""
    findings = [wrapped(f"{row[0]}: {row[at]}.", hanging="  ") for row in rows[1:] if row[at]]
    return "\n\n".join(filter(None, [figures, "\n".join(findings)]))


def _leaderboard_as_text(tables: Tables) -> str:
    """Each method's corrected score and possible ranks, beside the range of the judges' scores."""
    board, number = tables.without_trials(tables.rows("leaderboard")), tables.words.number
    if len(tables.about["methods"]) < 2:
        return ""
    by_judges = dict(list(where(board, estimator="judge").groupby("method").estimate))
    columns = [Column("By the judges", lambda row: span(by_judges.get(row.method, []), number))]
    if tables.about["n_labelled"]:
        columns += [
            Column(tables.words.corrected, "estimate", number),
            Column("95% interval", lambda row: estimate_cell(row, number).detail),
            Column("Possible ranks", rank_range),
        ]
    corrected = tables.in_order_of_rank(where(board, estimator="corrected"))
    heading = capitalised(tables.words.score_heading)
    table = described(corrected, "", {heading: "method"}, columns).as_text()
    if tables.about["has_gaps"] and tables.about["n_labelled"] and len(corrected) > 2:
        return f"{table}\n{wrapped(_RANKS_AND_GAPS)}"
    return table


def _gaps_as_text(tables: Tables) -> str:
    """Each method's corrected gap, beside the range of the judges' gaps."""
    words, gaps = tables.words, tables.without_trials(tables.without_a_pool_of_one("gaps"))
    gaps = where(gaps, length_controlled=False)
    by_judges = dict(list(where(gaps, estimator="judge").groupby("method").estimate))
    columns = [Column("By the judges", lambda x: span(by_judges.get(x.method, []), words.signed))]
    if tables.about["n_labelled"]:
        columns += [
            Column(words.corrected, "estimate", words.signed),
            Column("95% interval", lambda row: estimate_cell(row, words.signed).detail),
        ]
    corrected = where(gaps, estimator="corrected")
    return described(corrected, "", {f"Gap in {words.rate}": "method"}, columns).as_text()
