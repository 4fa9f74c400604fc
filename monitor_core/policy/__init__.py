"""Policies turn measurements into verdicts, and verdicts move incidents. No I/O and no clock."""
