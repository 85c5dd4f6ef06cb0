"""Figures. Each `plot_*` function takes `ax=`, returns it, and neither shows nor saves."""
