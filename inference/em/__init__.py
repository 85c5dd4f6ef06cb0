"""The compiled EM: its step, its acceleration, its starts, and the rule for collapse."""
