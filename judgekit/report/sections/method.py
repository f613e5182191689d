"""How the figures are made, and what they assume. The text is in method.html."""

from judgekit.report.blocks import Section, Template
from judgekit.report.tables import Tables


def section(tables: Tables) -> Section:
    text = Template("method.html", {"about": tables.about, "words": tables.words})
    return Section("method", "Method and assumptions", [text], link="Method")
