"""Text as HTML in which only LaTeX is rendered. Nothing else in it is markup."""

import re
import unicodedata
from collections import Counter
from html import escape
from xml.etree.ElementTree import Element

# A lone dollar sign opens maths only if it hugs a formula, since it is money at least as often.
_FORMULA = re.compile(
    r"""\\\[(?P<display>(?:(?!\\\[).){1,2000}?)\\\]
    | \\\((?P<inline>(?:(?!\\\().){1,2000}?)\\\)
    | (?<![\\$])\$\$(?!\$)(?P<display_dollars>(?:\\.|[^$\\]){1,2000}+)\$\$
    | (?<![\\$\w])\$(?![\s$])(?P<inline_dollars>(?:\\.|[^$\n\\]){1,500}+)
        (?<![\s=+*/(<>,-])\$(?![\w$])""",
    re.DOTALL | re.VERBOSE,
)
_PROSE = re.compile(r"[^\\]*(?:<<| [a-z]{2,} )")  # Words or a calculator's mark, and no LaTeX.
_UNSEEN = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069"
    "\ud800-\udfff\ufeff\ufffe\uffff]"
)
_TAGS = {"math", "mrow", "mi", "mn", "mo", "mtext", "mspace", "mstyle", "menclose", "mfrac"}
_TAGS |= {"msqrt", "mroot", "msub", "msup", "msubsup", "munder", "mover", "munderover"}
_TAGS |= {"mtable", "mtr", "mtd"}
_PARTS = dict.fromkeys(("mfrac", "mroot", "msub", "msup", "munder", "mover"), 2)
_PARTS |= dict.fromkeys(("msubsup", "munderover"), 3)
_ATTRIBUTES = {"display", "displaystyle", "mathvariant", "stretchy", "fence", "form", "accent"}
_ATTRIBUTES |= {"linethickness", "minsize", "maxsize", "movablelimits", "columnalign"}
_SYNTAX = re.compile(r"\\(?:begin|end)\{[a-zA-Z*]+\}|\\[a-zA-Z]+|\\[,;:!\\]|[\\{}^_&~\s]")
# Entities cannot be told from the converter's own. And as LaTeX, 1 1/2 would read 11/2, x^10 would
# raise only the 1, and a set would lose its braces.
_MISLEADING = re.compile(r"&#|\d\s+\d|[\^_]\s*(?:\d\d|-\d)|(?:^|=|\\in)\s*\{[^{}]*,")
_AS_TYPED = str.maketrans("\u2212\u2217\u2032\u2223", "-*'|")


def visible(text: str) -> str:
    """Name the characters that would show as nothing, or would reorder their neighbours.

    >>> visible("a\\x00b\\u202ec")
    'a⟨U+0000⟩b⟨U+202E⟩c'
    """
    return _UNSEEN.sub(lambda found: f"⟨U+{ord(found[0]):04X}⟩", text)


def rendered(text: str) -> str:
    """A formula that cannot be shown whole stays as it was typed.

    >>> rendered("a<b costs $2*3 or $4, so $x$")
    'a&lt;b costs $2*3 or $4, so <math display="inline"><mrow><mi>x</mi></mrow></math>'
    """
    text, parts, done = visible(text), [], 0
    for found in _FORMULA.finditer(text):
        form = found.lastgroup or ""
        if form == "inline_dollars" and _PROSE.match(found[form]):
            continue
        if markup := _mathml(found[form], "block" if form.startswith("display") else "inline"):
            parts += [escape(text[done : found.start()]), markup]
            done = found.end()
    return "".join([*parts, escape(text[done:])])


def _mathml(latex: str, display: str) -> str | None:
    from latex2mathml.converter import convert_to_element

    if _MISLEADING.search(latex):
        return None
    try:
        root = convert_to_element(latex.replace("{aligned}", "{align*}"), display=display)
        markup = _written(root)
    except Exception:  # The converter's errors share no base class.
        return None
    shown = _plain(_decoded("".join(root.itertext())))
    typed = _plain(_SYNTAX.sub("", re.sub(r"\\sqrt\[(\w+)\]", r" \1", latex)))
    return markup if shown and typed <= shown else None


def _written(element: Element) -> str:
    """The converter's own serialiser would let HTML inside \\text{} through."""
    is_box = element.tag != "menclose" or element.get("notation") == "box"
    is_complete = len(element) == _PARTS.get(element.tag, len(element))
    if element.tag not in _TAGS or not (is_box and is_complete) or element.get("linebreak"):
        raise ValueError(f"browsers would not show {element.tag} as it was meant")
    allowed = {name: value for name, value in element.items() if name in _ATTRIBUTES}
    attributes = "".join(f' {name}="{escape(value)}"' for name, value in allowed.items())
    if element.tag == "mspace":
        attributes = ' width="0.25em"'
    inner = escape(_decoded(element.text or "")) + "".join(map(_written, element))
    return f"<{element.tag}{attributes}>{inner}</{element.tag}>"


def _decoded(text: str) -> str:
    return re.sub(r"&#x([0-9A-Fa-f]+);", lambda found: chr(int(found[1], 16)), text)


def _plain(text: str) -> Counter[str]:
    return Counter(unicodedata.normalize("NFKD", text).translate(_AS_TYPED))
