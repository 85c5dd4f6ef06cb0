"""Refits of many samples: repeated starts, the bootstrap, mocks and likelihood-ratio tests."""
