"""An audit's result, and its forms for people: sentences, a page, figures and tables."""
