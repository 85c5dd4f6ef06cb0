"""Refits of many samples: repeated starts, the bootstrap, mock studies and likelihood-ratio
tests."""
