"""Metrics: formulas over summaries, each written once and listed in one registry."""
