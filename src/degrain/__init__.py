"""Removes noise from photos and microscope stacks."""
