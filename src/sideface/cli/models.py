"""The commands for the pretrained weights."""

from sideface.cli.terminal import progress


def pull() -> None:
    """Fetch the weights ahead of time, and check them."""
    from sideface.networks.downloads import SFACE, YUNET

    for weights in (YUNET, SFACE):
        print(weights.path(progress))
