"""Fetches Arrow columns and summarises them in NumPy, a column at a time on all cores."""
