"""One read-only connection for each kind of warehouse."""
