"""The import stage: bring a user's tables and logs into a study.

Start at `stage`, which has `plan`, `run` and `status`. From the top down:

    stage    What `Study` and the commands call
    tables   Stages each kind of table, and merges it into the study in one transaction
    grading  Grades and measures imported outputs, and regrades stored ones
    chunks   An import's options, and a table's or a log's outputs in chunks
"""
