"""A study as a whole: the class `Study`, and the work that spans its stages.

`study` has the class, whose methods call the stages directly. `running` is `judgekit run`, `status`
joins the stages' statuses, and `results` is the audit and the export. `sampling` is the stage that
draws outputs for labelling. The others are small commands: `starting`, `grades` and `showing`.
"""
