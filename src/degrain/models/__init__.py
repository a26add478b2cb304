"""Models: their cards, the catalogue and the shipped weights."""
