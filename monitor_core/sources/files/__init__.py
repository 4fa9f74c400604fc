"""Parquet, CSV and table formats, as relations of the embedded DuckDB."""
