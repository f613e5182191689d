"""study.toml: a pydantic model for each of its tables, and the templates that `init` writes."""

from judgekit.config.loading import FILE_NAME, USUAL_BASELINE, Config, load_config
from judgekit.config.templates import template_files

__all__ = ["FILE_NAME", "USUAL_BASELINE", "Config", "load_config", "template_files"]
