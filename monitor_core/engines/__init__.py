"""Engines turn rows into summaries: `local` in NumPy, `pushdown` in the warehouse's SQL."""
