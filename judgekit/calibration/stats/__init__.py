"""General statistics on arrays, which know nothing of judges, methods or tables."""
