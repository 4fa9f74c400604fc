"""The demo: three monitors on real flights."""
