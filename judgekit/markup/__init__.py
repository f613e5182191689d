"""A model's text as HTML, with its LaTeX and Markdown rendered. Nothing else in it is markup."""

import re
from html import escape

from judgekit.markup.markdown import as_html
from judgekit.markup.maths import is_a_bare_formula, mathml, with_formulas

_UNSEEN = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069"
    "\ud800-\udfff\ue000\ue001\ufeff\ufffe\uffff]"
)
_KEPT_APART = re.compile("\ue000(\\d+)\ue001")


def visible(text: str) -> str:
    """Name the characters that would show as nothing, or would reorder their neighbours.

    >>> visible("a\\x00b\\u202ec")
    'a⟨U+0000⟩b⟨U+202E⟩c'
    """
    return _UNSEEN.sub(lambda found: f"⟨U+{ord(found[0]):04X}⟩", text)


def rendered(text: str, markdown: bool = False) -> str:
    """What cannot be shown whole stays as it was typed.

    >>> rendered("a<b costs $2*3 or $4, so $x$")
    'a&lt;b costs $2*3 or $4, so <math><mi>x</mi></math>'
    """
    text, pieces = visible(text), list[str]()
    if is_a_bare_formula(text) and (formula := mathml(text, False)):
        return formula

    def kept_apart(html: str) -> str:
        pieces.append(html)
        return f"\ue000{len(pieces) - 1}\ue001"

    text = with_formulas(text, kept_apart)
    html = (markdown and as_html(text, kept_apart)) or escape(text)
    return _KEPT_APART.sub(lambda found: pieces[int(found[1])], html)
