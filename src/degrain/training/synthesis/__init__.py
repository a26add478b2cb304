"""Random scenes and noise, made on the training device."""
