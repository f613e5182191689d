"""The report as one self-contained page, and its short form for notebooks."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from judgekit.report.answers import answers, scope_sentence
from judgekit.report.blocks import Section
from judgekit.report.sections.rates import gaps_table, rates_table
from judgekit.report.tables import Tables
from judgekit.report.wording import and_list, capitalised, count


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("judgekit.report.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(and_list=and_list, capitalised=capitalised, count=count)
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["filled"] = lambda part: Markup(_filled(part.name, **part.values))
    return environment


def _filled(name: str, **values: object) -> str:
    return _templates().get_template(name).render(values)


def report_page(tables: Tables, sections: Sequence[Section], svgs: Mapping[str, bytes]) -> str:
    # As images, figures cannot run scripts or clash with the page's ids.
    images = {name: b64encode(svg).decode() for name, svg in svgs.items()}
    about, scope, simulated = tables.about, scope_sentence(tables), tables.truth is not None
    shown = {"sections": sections, "images": images, "version": version("judgekit-rwac")}
    return _filled("report.html", about=about, scope=scope, simulated=simulated, **shown)


def notebook_summary(tables: Tables) -> str:
    gaps = gaps_table(tables, controlled=False) if tables.about["has_gaps"] else rates_table(tables)
    scope = scope_sentence(tables)
    return _filled(
        "notebook.html", scope=scope, answers=answers(tables), about=tables.about, gaps=gaps
    )
