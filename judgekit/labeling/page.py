"""The annotator's page: a project's layout, its guide, and what each task holds."""

from html import escape
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape
from markupsafe import Markup

from judgekit.assets import asset
from judgekit.markup import rendered, visible
from judgekit.records import Shown
from judgekit.rubrics import NO_FAILURE, TITLES, Rubric

FAILURE_KEYS = "4567890"


def layout(rubric: Rubric) -> str:
    return _filled(f"{rubric.kind}.xml", rubric)


def guide(rubric: Rubric) -> str:
    return _filled("guide.html", rubric)


def sheet_guide(rubric: Rubric) -> str:
    return _filled("guide.txt", rubric)


def task_data(token: str, rubric: Rubric, shown: Shown) -> dict[str, str]:
    """All that the server ever learns of an output."""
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
    values: dict[str, Any] = {"rubric": rubric, "titles": TITLES, "no_failure": NO_FAILURE}
    keys = dict(zip(rubric.failures, FAILURE_KEYS, strict=False))
    return environment.get_template(template).render(**values, keys=keys)
