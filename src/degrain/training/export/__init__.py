"""From a run folder, or a network in memory, to a model folder."""

from degrain.training.export.folder import export_network, export_run

__all__ = ["export_network", "export_run"]
