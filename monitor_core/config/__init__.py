"""The monitor file: typed, immutable, and light to import."""
