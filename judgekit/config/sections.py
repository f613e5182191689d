"""What all tables of study.toml share, and the small ones, each with its commented template."""

import json
import re
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, create_model, field_validator

from judgekit.options import DECLARED, DEFAULTS, Declared


class TomlTable(BaseModel):
    """A validator that raises ValueError gets the file and the key put before its message."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


def _is_a_variable(name: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]{0,63}", name):
        raise ValueError("must be the name of an environment variable in capitals, not its value")
    return name


def _holds_no_secret(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_whole = False
    if not is_whole or not url.isprintable() or " " in url:
        raise ValueError("must be an address such as http://127.0.0.1:8080 or https://example.org")
    if parts.username or parts.password or parts.query:
        raise ValueError("cannot hold a password or a query. Name the secret in api_key_env")
    return url.rstrip("/")


def _is_a_marker(pair: list[str]) -> list[str]:
    if len(pair) != 2 or not pair[1].strip() or pair[0] == pair[1]:
        raise ValueError('must say what opens a thought and what closes it, as ["<r>", "</r>"]')
    return pair


Marker = Annotated[list[str], AfterValidator(_is_a_marker)]
VariableName = Annotated[str, AfterValidator(_is_a_variable)]
Address = Annotated[str, AfterValidator(_holds_no_secret)]


IMPORT_TEMPLATE = """\
[import]
# How to grade a final answer that has a reference but no answer_correct:
# auto, math, choice, range, date, contains, f1, or none to leave it ungraded.
# grader = "auto"

# Count lengths with this tokenizer: a name on the Hugging Face hub, or the path of a
# tokenizer.json relative to this file. Without one, `length` is used, or else words.
# tokenizer = "Qwen/Qwen3-8B"

# What opens and closes a thought, if your model's markers are not among the usual ones.
# thinking = ["<reason>", "</reason>"]
"""


class ImportConfig(TomlTable):
    grader: str = "auto"
    tokenizer: str | None = None
    thinking: Marker | None = None


LABELING_TEMPLATE = """\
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


class LabelingConfig(TomlTable):
    overlap_share: float = Field(default=0.25, ge=0, le=1)
    overlap_labels: int = Field(default=2, ge=2, le=20)
    rushed_seconds: float = Field(default=3, ge=0)
    self_review: bool = False
    timeout: float = Field(default=120, gt=0)

    port: int | None = Field(default=None, ge=1, le=65535)  # Unset: 8080, or any free one.
    public_url: Address | None = None

    url: Address | None = None
    api_key_env: VariableName = "LABEL_STUDIO_API_KEY"


RUN_TEMPLATE = """\
[run]
# labels = 400              # how many outputs `judgekit run` draws for labelling
# queue = "server"          # where people label them: Label Studio, or a "sheet" in this folder
# recheck = true            # with two or more annotators, have doubtful labels read a second time
# adjudicate = true         # have disagreements decided before the study counts as finished
"""


class RunConfig(TomlTable):
    labels: int = Field(400, ge=1)
    queue: Literal["server", "sheet"] = "server"
    recheck: bool = True
    adjudicate: bool = True


SCALE_TEMPLATE = """\
[scale]
# Generation and local judges use every visible GPU, with a copy of the model on each.
# A model that needs several GPUs gets a group of this many.
# gpus_per_worker = 1
# To use fewer workers than fit, or several on a CPU, give their number.
# workers = 1
# A running Ray cluster, as host:port or "auto". Without it, only this machine is used.
# address = "127.0.0.1:6379"
# How many times the job of a lost worker is done again.
# retries = 2
"""


class ScaleConfig(TomlTable):
    address: str | None = None
    workers: int | None = Field(None, ge=1, le=4096)  # Unset: as many as the GPUs hold.
    gpus_per_worker: float | None = Field(None, ge=0, le=64)  # Unset: 1, or 0 without GPUs.
    retries: int = Field(2, ge=0, le=20)
    timeout: float = Field(300, gt=0)  # Seconds to wait while the cluster has room for no worker.

    @field_validator("address")
    @classmethod
    def _host_and_port(cls, address: str | None) -> str | None:
        parts = re.fullmatch(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\]):([0-9]{1,5})", address or "")
        if address not in (None, "auto") and not (parts and 0 < int(parts[1]) < 65536):
            raise ValueError('must be "auto", or the host:port that `ray start --head` printed')
        return address

    @field_validator("gpus_per_worker")
    @classmethod
    def _whole_or_a_share(cls, gpus: float | None) -> float | None:
        if gpus and (gpus < 0.01 or (gpus > 1 and gpus % 1)):
            raise ValueError("must be a whole number, or a share of one GPU such as 0.5")
        return gpus


# The keys of [audit] are the fields of `AuditOptions`.
_KEYS = {name: declared for name, declared in DECLARED.items() if declared.in_config}


def _type_of(declared: Declared) -> Any:
    kind: Any = declared.kind
    return (list[kind] if declared.item else kind) | None


# A key that is left out takes its default from `AuditOptions`, which also checks the values.
_FIELDS: dict[str, Any] = {name: (_type_of(declared), None) for name, declared in _KEYS.items()}
AuditConfig = create_model("AuditConfig", __base__=TomlTable, **_FIELDS)

AUDIT_TEMPLATE = "[audit]\n" + "\n".join(
    f"# {declared.help}\n# {name} = {json.dumps(declared.example or DEFAULTS[name])}\n"
    for name, declared in _KEYS.items()
)
