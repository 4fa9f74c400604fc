"""From verdicts to people: incidents are tracked, and their news goes through an outbox to each channel."""
