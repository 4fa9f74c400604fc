"""Decides what may be stored or shown. Everything else asks `Privacy`."""
