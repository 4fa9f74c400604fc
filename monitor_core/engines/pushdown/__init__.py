"""The pushdown engine: summaries as aggregate SQL, computed where the rows are."""
