"""The annotator's page: a project's layout, its guide, and what each task holds."""

from html import escape

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape
from markupsafe import Markup

from judgekit.assets import asset
from judgekit.markup import rendered, visible
from judgekit.ratings import BINARY, Scale
from judgekit.records import Shown
from judgekit.rubrics import NO_FAILURE, TITLES, Rubric

CANNOT_TELL = "cannot_tell"
_HOTKEYS = "1234567890"  # The choices get the first ones, and the kinds of failure the rest.


def choices_of(scale: Scale) -> list[str]:
    """What an annotator can choose, in the order in which it is offered.

    >>> choices_of(BINARY)
    ['valid', 'invalid', 'cannot_tell']
    """
    return [*(level.name for level in reversed(scale.levels)), CANNOT_TELL]


def layout(rubric: Rubric) -> str:
    """The project's labelling config, in Label Studio's XML."""
    return _filled(f"{rubric.kind}.xml", rubric)


def guide(rubric: Rubric) -> str:
    """The annotators' guide, as HTML."""
    return _filled("guide.html", rubric)


def sheet_guide(rubric: Rubric) -> str:
    """The guide that goes with a sheet, as plain text."""
    return _filled("guide.txt", rubric)


def task_data(token: str, rubric: Rubric, shown: Shown) -> dict[str, str]:
    """A task's fields, which are all that the server ever learns of an output."""
    parts = rubric.visible(shown)
    output = {"output": parts.pop("output")}
    return {
        "item": token,
        "given": _sections(parts),
        "output": _sections(output),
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
    choices = choices_of(BINARY)
    return environment.get_template(template).render(
        rubric=rubric,
        titles=TITLES,
        no_failure=NO_FAILURE,
        scale=BINARY,
        levels=", ".join(choices[:-1]),
        choices=dict(zip(choices, _HOTKEYS, strict=False)),
        keys=dict(zip(rubric.failures, _HOTKEYS[len(choices) :], strict=False)),
    )
