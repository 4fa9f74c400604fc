"""What each window is compared with: rolling periods, a fixed span, another table, or the snapshot before."""
