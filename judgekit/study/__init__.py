"""A study: a folder with study.toml and one SQLite file."""
