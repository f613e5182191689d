"""What goes into a paper: an appendix, a paragraph on methods, and a reply to a referee."""
