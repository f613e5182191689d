"""[labeling]"""

from pydantic import Field

from judgekit.config.section import Address, Section, VariableName

TEMPLATE = """\
[labeling]
# overlap_share = 0.25      # the share of the sample that several annotators label
# overlap_labels = 2        # how many of them
# rushed_seconds = 3        # a quicker label is flagged
# self_review = false       # true lets people adjudicate and recheck what they labelled
# timeout = 120             # seconds to wait for each answer of the server

# The embedded Label Studio, and its address behind your HTTPS proxy, if you have one.
# port = 8080
# public_url = "https://label.example.org"

# Your team's own Label Studio, in place of the embedded one.
# url = "https://label-studio.example.org"
# api_key_env = "LABEL_STUDIO_API_KEY"
"""


class LabelingConfig(Section):
    overlap_share: float = Field(default=0.25, ge=0, le=1)
    overlap_labels: int = Field(default=2, ge=2, le=20)
    rushed_seconds: float = Field(default=3, ge=0)
    self_review: bool = False
    timeout: float = Field(default=120, gt=0)

    port: int | None = Field(default=None, ge=1, le=65535)  # Unset: 8080, or any free one.
    public_url: Address | None = None

    url: Address | None = None
    api_key_env: VariableName = "LABEL_STUDIO_API_KEY"
