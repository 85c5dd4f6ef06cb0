"""Tables and quadratures that the kernel and the graph both use."""
