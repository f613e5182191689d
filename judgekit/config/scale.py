"""The table [scale] of study.toml: how many workers run, and where. See docs/scale.md."""

import re

from pydantic import Field, field_validator

from judgekit.config.section import Section

TEMPLATE = """\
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


class ScaleConfig(Section):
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
