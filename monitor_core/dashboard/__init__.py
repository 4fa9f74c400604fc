"""Shows what the store holds: a JSON API, the pages on top of it, and a report that is one file."""
