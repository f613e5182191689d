"""What MkDocs needs in order to build the manual from the pages as they stand in the repository."""

import html
import re
from pathlib import Path

from math_core import LatexToMathML
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
CONTENTS = (
    "README.md",
    "CHANGELOG.md",
    "analyses/real_study/README.md",
    "exports/README.md",
    "docs/*.md",
    "docs/*.png",
    "docs/*.css",
)
# The extension arithmatex marks an inline formula with a span, and an equation with a div.
FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.S)


def on_files(files, config):
    """Give the site the repository's layout, so that the same links work in both."""
    of_the_theme = [file for file in files if file.src_dir != config.docs_dir]
    paths = [path.relative_to(ROOT) for pattern in CONTENTS for path in ROOT.glob(pattern)]
    ours = [
        File(str(path), str(ROOT), config.site_dir, config.use_directory_urls) for path in paths
    ]
    return Files(of_the_theme + ours)


def on_page_content(content, **_):
    """Turn LaTeX into MathML, which browsers show without a script."""
    return FORMULA.sub(_as_mathml, content)


def _as_mathml(formula):
    tag, latex = formula[1], html.unescape(formula[2])
    if r"\tag" in latex:  # math-core takes a number only in a numbered environment.
        latex = rf"\begin{{equation}}{latex}\end{{equation}}"
    mathml = LatexToMathML().convert_with_local_state(latex, displaystyle=tag == "div")
    return f'<{tag} class="formula">{mathml}</{tag}>'
