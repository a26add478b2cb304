"""Lends a plane the samples of the planes beside it, where they show the same. The network then runs once."""
