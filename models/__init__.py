"""What a mixture is: families, the `Mixture` value, density kernels and the PyMC model."""
