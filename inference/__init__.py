"""From data to answers: EM, MAP, comparison, posteriors and resampling."""
