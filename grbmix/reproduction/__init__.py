"""The analysis of Zhang et al. (2022), run by its own protocol and at the maximum."""
