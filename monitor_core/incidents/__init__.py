"""Incidents and their transitions. There is no I/O and no clock here."""
