"""An audit's result, and its forms for people: sentences, a page, figures and tables.

- `result.py` has `AuditResult`, and writes its files. `plan.py` does the same for a plan.
- `tables.py` gives the rest of this package the result tables, by name.
- `answers.py`, `judges.py` and `concerns.py` put into sentences what was found about the methods,
  what about the judges, and what threatens it. `recommendation.py` says which judge to use.
- `summary.py` makes the first screen of those sentences, and `reply.py` the reply to a referee.
  `prose.py` tells a referee how the audit was made.
- `sections/` has the page's sections, which are made of the blocks of `blocks.py`.
- `display.py` has the description of a table, which serves HTML, LaTeX and the terminal.
- `figures.py` draws the figures, and `paper.py` writes LaTeX.
- `wording.py` has the shared words and number formats, and `templates/` the page's markup.
"""
