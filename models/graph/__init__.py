"""The density as a PyTensor graph, and the PyMC models built on it."""
