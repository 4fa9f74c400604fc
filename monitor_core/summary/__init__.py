"""The small, plain results of reading rows. Engines make them; metrics and policies are formulas over them."""
