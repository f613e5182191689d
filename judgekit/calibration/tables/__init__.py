"""One module for each family of result tables, and their registry."""
