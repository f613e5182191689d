"""A model's text as HTML, with its LaTeX and Markdown rendered. Nothing else in it is markup.

LaTeX becomes MathML, which browsers show with no script and no network. Of Markdown, the links,
images, HTML, escapes and underscores stay as typed. So does whatever would lose a character.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from functools import cache, lru_cache
from html import escape, unescape
from itertools import chain
from typing import Any
from xml.etree import ElementTree

_UNSEEN = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069"
    "\ud800-\udfff\ue000\ue001\ufeff\ufffe\uffff]"
)
_CONTROLS = bytes(code for code in range(128) if _UNSEEN.match(chr(code)))
_KEPT_APART = re.compile("\ue000(\\d+)\ue001")


def visible(text: str) -> str:
    """Name the characters that would show as nothing, or would reorder their neighbours.

    >>> visible("a\\x00b\\u202ec")
    'a⟨U+0000⟩b⟨U+202E⟩c'
    """
    if text.isascii() and len(text.encode().translate(None, _CONTROLS)) == len(text):
        return text  # The same answer, several times as fast.
    return _UNSEEN.sub(lambda found: f"⟨U+{ord(found[0]):04X}⟩", text)


def rendered(text: str, markdown: bool = False) -> str:
    """The text as HTML. What cannot be shown whole stays as it was typed.

    >>> rendered("a<b costs $2*3 or $4, so $x$")
    'a&lt;b costs $2*3 or $4, so <math><mi>x</mi></math>'
    """
    text = visible(text)
    if is_a_bare_formula(text) and (formula := mathml(text, False)):
        return formula
    prose, formulas = split_at_formulas(text)
    joined = "\0".join(prose)  # No visible text has this character.
    if markdown and has_markdown(joined) and (html := _as_markdown(prose, formulas)):
        return html
    return _in_turns(escape(joined).split("\0"), formulas)


def _as_markdown(prose: list[str], formulas: list[str]) -> str | None:
    """The prose as Markdown. Placeholders keep the formulas from the Markdown parser."""
    pieces = list[str]()

    def kept_apart(html: str) -> str:
        pieces.append(html)
        return f"\ue000{len(pieces) - 1}\ue001"

    html = as_html(_in_turns(prose, list(map(kept_apart, formulas))), kept_apart)
    return html and _KEPT_APART.sub(lambda found: pieces[int(found[1])], html)


def _in_turns(prose: list[str], between: list[str]) -> str:
    """Join the parts of the prose, with one of `between` in each gap."""
    return "".join(chain.from_iterable(zip(prose, [*between, ""], strict=True)))


_BRACED = r"\{(?:[^{}]|\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}){1,500}+\}"
# What follows the dollar sign of a variable: NAME, {name} or (command), but not the end of "$n$th".
_NAME = r"(?!(?:th|st|nd|rd|s)\b)[A-Za-z_{(]"
# Where a formula would open, two variables stand in one word, as in $HOME$SUFFIX or ${a}x${b}.
_TWO_VARIABLES = rf"(?:[A-Za-z]{{2}}|\{{[A-Za-z_]|\([a-z]{{2}})[^$\s]{{0,200}}+\${_NAME}"
# Where one would close, a variable follows a separator, as in $a:$b. In LaTeX, \, is a space.
_NEXT_VARIABLE = rf"""(?<=[:;,.@|&\#?'"\[_]\$)(?<!\\[,;:]\$){_NAME}"""
# A sum of prices with the sign behind each, as in 5 $ + 6 $ = 11 $.
_AFTER_A_PRICE = r"(?<=\d\ \$)\ [-=+*/x\u00d7]\ [\d.,]+\ \$"
# A lone dollar sign opens maths only if it hugs a formula, since it is money at least as often.
# The first character stands apart, which lets the search pass over prose many times as fast.
FORMULA = re.compile(
    rf"""[$\\`\n] (?:
      (?<=\$)(?<![\\$]\$) (?:
        \$(?!\$)(?P<display_dollars>(?:\\.|[^$\\]){{1,4000}}+)\$\$
        | (?<!\w\$)(?=[^\s$][^$]{{0,600}}+\$)(?!{_TWO_VARIABLES})
            (?P<inline_dollars>(?:[^$\n\\]{{1,500}}+|\\.){{1,500}}+)(?<![\s=+*/(<>-])
            \$(?![\d$]|{_NEXT_VARIABLE})
        | (?<!\w\$)(?!{_AFTER_A_PRICE})
            \ (?P<inline_spaced>(?=[^$\n]*[\\^_=])[^$\n]{{1,500}}+)(?<=\ )\$(?![\d$]|{_NAME}))
    | (?<=\\) (?:
        \[(?P<display>(?:(?!\\\[).){{1,4000}}?)\\\]
        | \((?P<inline>(?:(?!\\\().){{1,2000}}?)\\\)
        | (?P<display_bare>begin\{{(?:align|eqnarray|equation|gather)\*?\}}.{{1,4000}}?
            \\end\{{(?:align|eqnarray|equation|gather)\*?\}})
        | (?P<inline_bare>boxed{_BRACED}))
    | (?P<code>(?:(?<=\n)\ *`|(?<=\A`)|(?<=\n`))``.{{0,20000}}?```|(?<=`)[^`\n]{{1,200}}`))""",
    re.DOTALL | re.VERBOSE,
)
_AROUND_FORMULAS = re.compile(f"({FORMULA.pattern})", FORMULA.flags)
_PROSE = re.compile(r"[^\\]*(?:<<| [a-z]{3,} | (?:or|to|at|of|is|in) )")
# An amount and then a word, as in "$5 (US$ 4)", or a template's field, as in $USER_NAME$.
_PRICE_OR_FIELD = re.compile(
    r"\d[\d,.]*[kKmMB]?[\s/,;(]+[A-Za-z]{2}[^\\^_={]*$|[A-Z]{3,}(?:_[A-Z]{2,})+$"
)
_SIGN_OF_MATHS = re.compile(r"[\\^_=]")
_TAGS = {"math", "mrow", "mi", "mn", "mo", "mtext", "mspace", "mstyle", "menclose", "mfrac"}
_TAGS |= {"msqrt", "mroot", "msub", "msup", "msubsup", "munder", "mover", "munderover"}
_TAGS |= {"mtable", "mtr", "mtd", "mpadded", "b", "i"}
_ATTRIBUTES = {"display", "displaystyle", "scriptlevel", "mathvariant", "stretchy", "symmetric"}
_ATTRIBUTES |= {"form", "accent", "accentunder", "linethickness", "minsize", "maxsize", "largeop"}
_ATTRIBUTES |= {"movablelimits", "lspace", "rspace"}
# Most formulas come from the converter with nothing to take out, and then need no parsing.
_CLEAN = re.compile(
    rf"""(?:</?(?:{"|".join(sorted(_TAGS - {"menclose"}))})"""
    rf"""(?: (?:{"|".join(sorted(_ATTRIBUTES))})="[\w.]*")*+>[^<>&"'\r]*+)++"""
)
_TAG = re.compile("<[^>]*>")
_STYLE = re.compile(r"(?:text-align|justify-items|border-\w+|padding-\w+): [\w .]+;")
_SYNTAX = re.compile(
    r"\\begin\{array\}\s*\{[^{}]*\}|\\(?:begin|end)\{[a-zA-Z*]+\}|\\(?:hspace|tag)\*?\{[^{}]*\}"
    r"|\\[a-zA-Z]+|\\[,;:!|\\](?:\[[\w.]+\])?|[\\{}^_&~\s]"
)
# As LaTeX, x^10 would raise only the 1, and a set would lose its braces.
_MISLEADING = re.compile(r"&#|\^\s*(?:\d\d|-\d)|_\d\d|(?:^|=|\\in)\s*\{[^{}]*,[^{}]*\}\s*$")
# What LaTeX would drop or the converter lacks, in a form that shows it.
_RESPELLED = {
    r"(?<!\\)([%#])": r"\\\1",
    r"(?<=\d)(?<![\^_]\d)(?<!frac\d)(?<!frac \d)(?<!sqrt\d) +(?=\d)": r"\\;",
    r"\\overarc\b": r"\\overparen",
    r"\\[mh]box\b": r"\\text",
    r"\{(?:align|eqnarray)\*?\}": "{aligned}",
    r"\\(?:begin|end)\{equation\*?\}": "",
    r"\\boxed(?=\s*(?:\}|$))": r"\\boxed{}",
    "([\u221a\u2205])": r"\\text{\1}",
    "\u00b0": r"^\\circ ",
}
_TO_RESPELL = re.compile("|".join(_RESPELLED))
_AS_TYPED = str.maketrans("\u2212\u2217\u2032\u2223\u2236\u2019", "-*'|:'")


def split_at_formulas(text: str) -> tuple[list[str], list[str]]:
    """The prose, and the MathML that stands between its parts. What cannot be rendered is prose.

    >>> split_at_formulas("If $x$, then $x^10$.")
    (['If ', ', then $x^10$.'], ['<math><mi>x</mi></math>'])
    """
    pieces, step = _AROUND_FORMULAS.split(text), _AROUND_FORMULAS.groups + 1
    prose, typed = pieces[::step], pieces[1::step]
    formulas = list(map(_markup, typed))
    if all(formulas):
        return prose, formulas
    parts = [[prose[0]]]
    for formula, source, after in zip(formulas, typed, prose[1:], strict=True):
        if formula:
            parts.append([after])
        else:
            parts[-1] += [source, after]
    return list(map("".join, parts)), list(filter(None, formulas))


@lru_cache(maxsize=2**16)
def _markup(typed: str) -> str:
    """The MathML of a formula with its delimiters, or nothing if it is no formula."""
    found = FORMULA.fullmatch(typed)
    if not (found and is_a_formula(found)):
        return ""
    return mathml(latex_of(found), str(found.lastgroup).startswith("display")) or ""


def latex_of(found: re.Match[str]) -> str:
    """The LaTeX of a match of `FORMULA`, without its delimiters."""
    form = found.lastgroup or ""
    return found[0] if form.endswith("bare") else found[form]


def is_a_formula(found: re.Match[str]) -> bool:
    """Whether a match of `FORMULA` is maths, and not code or what stands between two prices."""
    form = found.lastgroup or ""
    inside = found[form]
    if form == "code" or inside.isspace():
        return False
    if form in ("inline_dollars", "inline_spaced"):
        return not (_PROSE.match(inside) or _PRICE_OR_FIELD.match(inside))
    if form == "display_dollars" and not _SIGN_OF_MATHS.search(inside):
        # Guides rate a restaurant's prices as $$, and a shell calls its own process so.
        return any(map(str.isalnum, inside)) and not _PROSE.match(inside)
    return True


def is_a_bare_formula(text: str) -> bool:
    """Whether the whole text is a formula without delimiters, as reference answers can be."""
    if len(text) > 300 or re.search(r"(?<!\\)\$|(?<!\\)\\[(\[]|\n", text):
        return False
    words = re.sub(r"\\(?:text\w*|mbox|begin|end)\{[^{}]*\}|\\[A-Za-z]+", "", text)
    return bool(re.search(r"\\[A-Za-z{$%!]|[\^_]\{", text)) and not re.search(r"[A-Za-z]{3}", words)


def mathml(latex: str, is_display: bool) -> str | None:
    """The formula as MathML, or None if it cannot be converted or would lose a character."""
    from math_core import LatexError

    if _MISLEADING.search(latex) or latex.count("{") > 400:
        return None
    if _TO_RESPELL.search(latex):
        for pattern, spelling in _RESPELLED.items():
            latex = re.sub(pattern, spelling, latex)
    latex = _balanced(latex)
    if "\\\\" in latex and "\\begin" not in latex:
        latex = rf"\begin{{gathered}}{latex}\end{{gathered}}"
    try:
        converted = _converter().convert_with_local_state(latex, displaystyle=is_display)
        markup = converted.replace("&ApplyFunction;", "\u2061")
        if not _CLEAN.fullmatch(markup):
            markup = _written(ElementTree.fromstring(markup))
    except (LatexError, ElementTree.ParseError, RecursionError, ValueError):
        return None
    shown = _plain(unescape(_TAG.sub("", markup)))
    typed = _plain(_SYNTAX.sub("", re.sub(r"\\sqrt\[([^\]]+)\]", r" \1", latex)))
    return markup if (shown or "menclose" in markup) and typed <= shown else None


def _balanced(latex: str) -> str:
    r"""Compressed models lose count of braces. One too many is shown, and an open one closed.

    >>> print(_balanced(r"a_{1}} + \sqrt{2"))
    a_{1}\} + \sqrt{2}
    """
    depth, pieces = 0, re.split(r"(\\.|[{}])", latex)
    for at, piece in enumerate(pieces):
        if piece == "}" and depth == 0:
            pieces[at] = r"\}"
        else:
            depth += (piece == "{") - (piece == "}")
    return "".join(pieces).ljust(sum(map(len, pieces)) + depth, "}")


@cache
def _converter() -> Any:
    from math_core import LatexToMathML

    return LatexToMathML(
        unicode_substitution="never", allow_unreliable_rendering=True, fancy_error=False
    )


def _written(element: ElementTree.Element) -> str:
    """An element as markup, less what could hide text, such as a colour or a negative space."""
    is_box = element.tag != "menclose" or element.get("notation") == "box"
    if element.tag not in _TAGS or not is_box:
        raise ValueError(f"browsers would not show {element.tag} as it was meant")
    allowed = {name: value for name, value in element.items() if name in _ATTRIBUTES}
    if style := "".join(_STYLE.findall(element.get("style", ""))):
        allowed["style"] = style
    if element.tag == "mspace" and (width := element.get("width")):
        allowed["width"] = width if re.fullmatch(r"[0-2](\.\d+)?em", width) else "0.25em"
    attributes = "".join(f' {name}="{escape(value)}"' for name, value in allowed.items())
    inner = escape(element.text or "")
    inner += "".join(_written(child) + escape(child.tail or "") for child in element)
    return f"<{element.tag}{attributes}>{inner}</{element.tag}>"


def _plain(text: str) -> Counter[str]:
    """A count of the text's characters, with typographic signs taken as their typed forms."""
    return Counter(unicodedata.normalize("NFKD", text).translate(_AS_TYPED))


# Each begins with a fixed character, which is far quicker to find than the start of a line.
_BLOCK = re.compile(r"\n *(?:#{1,6} |```|\|.*\|\s*$|[*-] )", re.M)
_BOLD = re.compile(r"\*\*[^*\s\d]")
_STARS = re.compile(
    r"(?P<markup>^ *\* (?![\d(])|^ *\*{3,} *$|(?<!\S)\*[A-Za-z][^*\n]*[A-Za-z.:]\*(?![\w*])"
    r"|(?<![\w)\ue001])\*{2,3}(?=\S)|(?<=[^\s*])\*{2,3}(?![\d(*])|(?<=:)\*\*)"
    r"|\*+|_+",
    re.M,
)
_BULLETS = {"-": "jk-dash", "+": "jk-plus"}  # Either may be a sign, so it stays in sight.


def has_markdown(text: str) -> bool:
    """Whether the text has a heading, a list, a table, a fence or bold type."""
    return bool(_BLOCK.search("\n" + text) or ("*" in text and _BOLD.search(text)))


def as_html(text: str, kept_apart: Callable[[str], str]) -> str | None:
    """Markdown as HTML, or None if a letter or digit would be lost, as in a ragged table."""
    guarded = _STARS.sub(lambda found: found["markup"] or kept_apart(found[0]), text)
    tokens, left_out = _parser().parse(guarded), []
    for token in tokens:
        if token.type == "bullet_list_open" and token.markup in _BULLETS:
            token.attrSet("class", _BULLETS[token.markup])
        elif token.type == "list_item_open" and token.info:
            token.attrSet("value", token.info)  # The model's own number, even out of order.
        if token.type in ("list_item_open", "fence"):
            left_out.append(token.info)
    html = _parser().renderer.render(tokens, _parser().options, {})
    shown = unescape(re.sub("<[^>]*>", "", html)) + "".join(left_out)
    lost = Counter(filter(str.isalnum, guarded)) - Counter(shown)
    return None if lost else f'<div class="jk-markdown">{html}</div>'


@cache
def _parser() -> Any:
    from markdown_it import MarkdownIt

    rules = ["heading", "list", "table", "fence", "hr", "backticks", "emphasis", "newline"]
    return MarkdownIt("zero", {"breaks": True}).enable(rules)
