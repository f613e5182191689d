"""The annotator's page: a project's layout, its guide, and what each task holds."""

from html import escape

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape
from markupsafe import Markup

from judgekit.assets import asset
from judgekit.markup import rendered, visible
from judgekit.ratings import Scale
from judgekit.records import Shown
from judgekit.rubrics import NO_FAILURE, TITLES, Rubric, ShownPair

CANNOT_TELL = "cannot_tell"
_HOTKEYS = "1234567890"  # The choices get the first ones, and the kinds of failure the rest.
_PAIR_TITLES = {"a": "A", "b": "B", "tie": "Tie"}


def choices_of(scale: Scale) -> list[str]:
    """What an annotator can choose, in the order in which it is offered.

    >>> choices_of(Scale.named("binary")), choices_of(Scale.named("1-2"))
    (['valid', 'invalid', 'cannot_tell'], ['1', '2', 'cannot_tell'])
    """
    names = [level.name for level in scale.levels]
    offered = {"binary": names[::-1], "grades": names, "pairwise": list(_PAIR_TITLES)}
    return [*offered[scale.kind], CANNOT_TELL]


def _hotkeys(scale: Scale) -> dict[str, str]:
    """The key of each choice that has one. A grade's key is its own digit.

    >>> _hotkeys(Scale.named("0-1"))
    {'0': '0', '1': '1', 'cannot_tell': 'x'}
    """
    if not scale.is_graded:
        return dict(zip(choices_of(scale), _HOTKEYS, strict=False))
    grades = choices_of(scale)[:-1]
    if scale.lowest < 0:
        return dict(zip(grades, _HOTKEYS, strict=False)) | {CANNOT_TELL: "x"}
    return {grade: grade for grade in grades if len(grade) == 1} | {CANNOT_TELL: "x"}


def layout(rubric: Rubric) -> str:
    """The project's labelling config, in Label Studio's XML."""
    has_passages_beside = rubric.kind == "faithfulness" and not rubric.rating_scale.is_pairwise
    return _filled("faithfulness.xml" if has_passages_beside else "chain.xml", rubric)


def guide(rubric: Rubric) -> str:
    """The annotators' guide, as HTML."""
    return _filled("guide.html", rubric)


def sheet_guide(rubric: Rubric) -> str:
    """The guide that goes with a sheet, as plain text."""
    return _filled("guide.txt", rubric)


def task_data(token: str, rubric: Rubric, shown: Shown | ShownPair) -> dict[str, str]:
    """A task's fields, which are all that the server ever learns of an output."""
    parts = rubric.visible(shown)
    output = {name: parts.pop(name) for name in list(parts) if name.startswith("output")}
    sides = "".join(_sections({name: text}) for name, text in output.items())
    return {
        "item": token,
        "given": _sections(parts),
        "output": f'<div class="jk-pair">{sides}</div>' if len(output) > 1 else sides,
        "raw": "\n\n".join(
            f"{TITLES[name]}:\n{visible(text)}" for name, text in (parts | output).items()
        ),
    }


def _sections(parts: dict[str, str]) -> str:
    sections = "".join(
        f"<h4>{TITLES[name]}</h4>"
        f'<div class="jk-text jk-{name}">{rendered(text, markdown=True)}</div>'
        for name, text in parts.items()
    )
    return f"<div>{sections}</div>"


def _static(html: str) -> str:
    """HTML for an attribute of the layout, where Label Studio takes $name for a task's field."""
    return Markup(escape(html.replace("$", "&#36;").replace("\n", "&#10;")))


def _filled(template: str, rubric: Rubric) -> str:
    """Render one of the templates for this rubric."""
    environment = Environment(
        loader=FileSystemLoader(asset("labeling")),
        autoescape=select_autoescape(["html", "xml"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "static": lambda html: _static(str(html)),
        "rendered": lambda text: Markup(rendered(text)),
    }
    scale = rubric.rating_scale
    choices = choices_of(scale)
    grades = f"a grade from {scale.worst.name} to {scale.best.name}"
    return environment.get_template(template).render(
        rubric=rubric,
        titles=TITLES,
        no_failure=NO_FAILURE,
        scale=scale,
        levels=grades if scale.is_graded else ", ".join(choices[:-1]),
        choices={x: _PAIR_TITLES.get(x, x.replace("_", " ").capitalize()) for x in choices},
        hotkeys=_hotkeys(scale),
        keys=dict(zip(rubric.failures, _HOTKEYS[len(choices) :], strict=False)),
    )
