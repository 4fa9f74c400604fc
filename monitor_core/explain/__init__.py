"""What changed, where, and whether the model cares: explanations from a sample of the rows."""
