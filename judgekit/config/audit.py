"""[audit]"""

from judgekit.config.section import Section

TEMPLATE = """\
[audit]
# target = "new_questions"  # or "these_outputs", where only the labels are a sample
# controls = ["no_think"]   # compared with the baseline, but not pooled as compressed
# compressed = ["snapkv@256"]  # pool only these; unset, all but the controls and +e2e methods
# group_name = "distilled"  # the report's word for the pooled methods
# baseline_name = "Full-KV" # and for the baseline
# cutoffs = [1, 3, 5, 10]   # the k of recall@k and nDCG@k
# length_bins = 3           # for display
# threshold = 0.2           # the share by which a gap must change to be over- or understated
# margin = 0.05             # a difference of rates below this counts as none
# annotator_error = 0.05    # the share of wrong labels, unless double labels tell
# labels_chosen = "random"  # or "by_verdict" or "by_label", for labels that were not drawn here
# seed = 0                  # for draws, and for the intervals of agreement
"""


class AuditConfig(Section):
    """What is left unset takes the default of `judgekit.audit`, which also checks the ranges."""

    target: str | None = None
    controls: list[str] | None = None
    compressed: list[str] | None = None
    group_name: str | None = None
    baseline_name: str | None = None
    cutoffs: list[int] | None = None
    length_bins: int | None = None
    threshold: float | None = None
    margin: float | None = None
    annotator_error: float | None = None
    labels_chosen: str | None = None
    seed: int | None = None
