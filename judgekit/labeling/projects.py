"""What judgekit and its server both know of a project."""

TITLES = {"annotator": "Labelling", "adjudicator": "Adjudication", "recheck": "Second reading"}
CHOICES = ("valid", "invalid", "cannot_tell")
