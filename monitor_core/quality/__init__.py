"""Great Expectations checks on each current window."""
