"""Judges that are models on our own devices.

`causal` and `nli` each have `load(judge, scale)`, and share `models`. Those three import torch, and
are imported only by the worker that runs the judge. `claims` prepares text for `nli`.
"""

# Part of every verdict's key. Raise one when that judge would answer differently.
VERSIONS = {"transformers": 1, "nli": 1}
