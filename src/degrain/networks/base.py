"""What the trainer, the exporter and the CUDA backend need of every network."""

from torch import Tensor, nn

from degrain.core.types import Geometry
from degrain.noise import guide_names


class Network(nn.Module):
    """Maps a noisy NCHW batch to a clean one."""

    channels: int
    geometry: Geometry
    takes_map = False
    takes_profile = False
    """`degrain.noise` describes these two ways of being told of the noise, in further inputs."""

    @property
    def guide(self) -> tuple[str, ...]:
        """The names of those inputs. A network that takes any has a submodule `meter`, which finds them."""
        return guide_names(self.takes_map, self.takes_profile)

    def forward(self, noisy: Tensor, *noise: Tensor) -> Tensor:
        raise NotImplementedError

    def blocks(self) -> list[nn.Module]:
        """The parts to compile one by one. Blocks of one shape share their compiled code."""
        return [self]

    def hidden_matrices(self) -> list[nn.Parameter]:
        """The inner weights that Muon may train, each flattened to (outputs, everything else)."""
        raise NotImplementedError

    def round_weights(self) -> None:
        """Drop any digits that inference ignores, so that storing the weights cannot change the result."""

    def graphs(self) -> dict[str, nn.Module]:
        """The forms for inference, by their role in the card. Call it in evaluation mode.

        A form that precomputes tensors from the weights does so on its first call. The exporter traces that
        call, so the arithmetic lands in the graph and the weights are stored once.
        """
        return {"float": self}
