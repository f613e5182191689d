"""Have people label the drawn outputs, blind, in Label Studio or in a spreadsheet.

Start at `stage`, which has `plan`, `run` and `status`. From the top down:

    stage           What is needed next, `run`, and this stage's part of status, report and export
    quality         Each annotator's pace and agreement, and the report's section
    splitting       `label split`
    label_files     `import human`, for tables, filled-in sheets and exports of Label Studio
    returned_texts  Checks that the texts of a returned sheet still stand beside their ids
    sheets          `label sheet`
    people          `label people`
    pushing         `label push`, `label adjudicate` and `label recheck`
    pulling         `label pull`
    reviewers       Who can do the rechecks and the adjudication
    client          Reaches the study's Label Studio, and talks to it
    embedded        Installs, starts and stops the study's own Label Studio
    page            What annotators see, from the templates in the top-level folder `labeling`
    queue           Decides which outputs each role gets, and how many labels each wants
    storage         The SQL
    server/         Runs inside the embedded Label Studio

A `Round` is labelling under one rubric. It has a queue for each of three roles: annotators get the
drawn outputs, a recheck gets the labels that contradict the judges, and adjudicators get the
disagreements. An `Item` is an output in a queue, under a random token that hides its method. A
queue is written to a sheet, or pushed to a `Project` of Label Studio, where an item is a task.
"""
