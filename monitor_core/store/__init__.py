"""The results database: SQLite by default, PostgreSQL in production."""
