"""Driftline's time and memory beside a plain script and three monitoring libraries: `make bench`."""
