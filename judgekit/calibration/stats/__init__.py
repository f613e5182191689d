"""General statistics, which know nothing of judges or methods."""
