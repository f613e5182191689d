"""Label Studio's own settings, and our gate in front of its views."""

import os
from importlib import import_module

# Its settings ask Django for themselves while they load.
os.environ["DJANGO_SETTINGS_MODULE"] = "label_studio.core.settings.label_studio"
_theirs = import_module(os.environ["DJANGO_SETTINGS_MODULE"])
globals().update({name: value for name, value in vars(_theirs).items() if name.isupper()})

# Last, so that sessions and personal tokens have been checked before it.
MIDDLEWARE = [*_theirs.MIDDLEWARE, "judgekit.labeling.server.gate.gate"]
CSRF_FAILURE_VIEW = "judgekit.labeling.server.pages.outdated_form"
