"""Bring a user's tables and logs into a study."""
