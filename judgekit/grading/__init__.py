"""Grade an output's final answer against a reference.

`grade`, in `graders.py`, takes four steps:

1. It reads the reference, and picks a grader by its form (`graders.py`).
2. It finds the part of the output that gives the final answer (`final.py`).
3. The grader takes its kind of answer from that part: a letter (`choice.py`, with `options.py`),
   a number or an expression (`maths.py`), a date or a number in a range (`values.py`), or words
   (`text.py`).
4. The grader compares that answer with the reference. Expressions go to math-verify
   (`symbolic.py`), which runs in a second process (`checker.py`).

`comparing.py` compares two outputs with each other. docs/input.md sums them up for users.
"""

from judgekit.grading.graders import GRADERS, Grade, grade, grader_for

__all__ = ["GRADERS", "Grade", "grade", "grader_for"]
