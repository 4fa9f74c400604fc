"""Reads rows from databases and files, as Arrow. A warehouse is only ever read."""
