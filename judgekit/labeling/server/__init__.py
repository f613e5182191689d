"""What runs inside the embedded Label Studio, in an environment of its own.

    launcher   The script that starts Label Studio, and keeps it from calling out
    settings   Its Django settings, with the gate added
    gate       Checks every request, and routes those that are ours
    pages      The page's files, and the forms to sign up, sign in and change a password
    labelling  The views that the page calls
    queue      Which item a person gets next
    accounts   Who may enter which project, and the owner's views

These may import only Django, and those of our modules that need no other package. The rest of
judgekit imports only this file, so it must not import Django.
"""

from typing import Any

# By role, the name with which a project's title starts.
TITLES = {"annotator": "Labelling", "adjudicator": "Adjudication", "recheck": "Second reading"}


# A view takes the user, the request's JSON, and any number in its path.
Body = dict[str, Any]
Answer = tuple[int, Any]  # The status, and what is sent as JSON.
