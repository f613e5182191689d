"""Rates, gaps and contrasts with their uncertainty. docs/statistics.md has the equations."""
