"""The local page behind `degrain view`."""
