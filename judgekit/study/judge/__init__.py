"""Judge a study's outputs."""
