"""Finding each model's maximum likelihood: the search, the climb, EM and MAP's check."""
