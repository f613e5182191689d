"""Read back what a project asks, from the layout that judgekit gave it."""

import re
from typing import Any
from xml.etree import ElementTree

# That part of the guide is about Label Studio's own editor.
_HOW_TO_WORK = re.compile(r"<h3>How to work</h3>\s*<ul>.*?</ul>", re.S)


def asked(project: Any) -> dict[str, Any]:
    """The question, criterion and guide as HTML, and the kinds of failure."""
    layout = ElementTree.fromstring(project.label_config)
    texts = {one.get("name"): one.get("value", "") for one in layout.iter("HyperText")}
    return {
        "question": texts["ask"],
        "criterion": texts["criterion"],
        "guide": _HOW_TO_WORK.sub("", texts["guide"].replace("&#10;", "\n")),
        "failures": [one.attrib for one in layout.findall(".//Choices[@name='failure']/Choice")],
    }
