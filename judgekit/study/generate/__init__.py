"""Generate a study's outputs."""
