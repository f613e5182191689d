"""From sections to the page, LaTeX, the terminal and files."""
