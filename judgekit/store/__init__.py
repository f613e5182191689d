"""A study's one SQLite file. Every change is one transaction."""
