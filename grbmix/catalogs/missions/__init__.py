"""What is particular to BATSE, Swift and Fermi."""
