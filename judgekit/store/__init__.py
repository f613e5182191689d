"""A study's one SQLite file. Every change is one transaction.

    database     Opens the file, and migrates it with the SQL in schema/
    items        The outputs or pairs that are rated, on the scale of the rubric
    tables       Reads the tables that an audit or an export takes
    status       Counts what the study holds
    outputs      Looks up outputs, and reads and sets their grades
    texts        Stores shared texts once, and gives the text that raters see
    sampling     The waves and their draws
    tuning       The labels on which judges may be tuned
    quoting      Finds labelled texts in prompts
    staging      Holds an import's rows in a temporary table while they are checked
    importing    Merges those rows into the study
    misreadings  Corrects what an earlier import read in the wrong encoding

A rating is stored as its value from 0 to 1, and `items` says how its scale is recorded. SQL that
only one stage needs is in that stage's `storage`.
"""
