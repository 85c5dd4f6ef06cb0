"""What fitting gives back, and how it is shown and saved."""
