"""Train the landmarker: python -m training.landmarker [--fold 1|2|3|all]"""

from __future__ import annotations

import argparse
import contextlib
import time
from collections.abc import Iterator

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sideface.core.geometry import NAMES, visibility
from sideface.core.pictures import Picture, Pixels
from sideface.detection.landmarker import CROP, Landmarker
from training.landmark_crops import Crops
from training.landmark_labels import Head, heads
from training.people import FOLDS, held_out, weights_folder

_BATCH = 48
_HEAT = CROP // 4
_POINT_WEIGHTS = torch.tensor([0.3 if "ear" in name else 1.0 for name in NAMES])


def _conv(inputs: int, outputs: int, stride: int = 1, size: int = 3) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Net(nn.Module):
    """A small U-shaped network. Each landmark is the centre of mass of its heat map."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(_conv(3, 16, 2), _conv(16, 32, 2), _conv(32, 32))
        self.middle = nn.Sequential(_conv(32, 64, 2), _conv(64, 64))
        self.coarse = nn.Sequential(_conv(64, 96, 2), _conv(96, 96), _conv(96, 96))
        self.whole = nn.Sequential(nn.Flatten(), nn.Linear(96 * 16, 96), nn.ReLU())
        self.verdict = nn.Linear(96, 4)
        self.context = nn.Linear(96, 64)
        self.coarse_up = _conv(96, 64, size=1)
        self.middle_up = nn.Sequential(_conv(64, 64), _conv(64, 32, size=1))
        self.heat = nn.Sequential(_conv(32, 32), nn.Conv2d(32, len(NAMES), 1))
        # The grid reaches a little past the crop, so that points on its edge can be given.
        axis = (torch.arange(_HEAT) - (_HEAT - 1) / 2) * 4.4 + (CROP - 1) / 2
        self.register_buffer("grid", torch.cartesian_prod(axis, axis).flip(1))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        with torch.autocast("cpu", torch.bfloat16, enabled=self.training):
            fine = self.fine(pixels / 64 - 2)
            middle = self.middle(fine)
            coarse = self.coarse(middle)
            whole = self.whole(coarse)
            up = self.coarse_up(coarse) + self.context(whole)[:, :, None, None]
            up = self.middle_up(middle + functional.interpolate(up, scale_factor=2))
            heat = self.heat(fine + functional.interpolate(up, scale_factor=2))
        return heat.float().flatten(2).softmax(2) @ self.grid, self.verdict(whole.float())


def loss_of(net: Net, pixels: np.ndarray, points: np.ndarray, facts: np.ndarray) -> Tensor:
    found, verdict = net(torch.from_numpy(pixels).permute(0, 3, 1, 2).float())
    target = torch.view_as_real(torch.from_numpy(points)).float()
    weights = ~target.isnan().any(2) * _POINT_WEIGHTS
    distance = ((found - target.nan_to_num()).square().sum(2) + 0.05).sqrt()
    answers, known = (
        torch.from_numpy(facts).float().nan_to_num(),
        torch.from_numpy(~np.isnan(facts)),
    )
    yaw = functional.smooth_l1_loss(verdict[:, 0], answers[:, 0], reduction="none", beta=0.1)
    beliefs = functional.binary_cross_entropy_with_logits(
        verdict[:, 1:], answers[:, 1:], known[:, 1:].float()
    )
    return (
        (4 * torch.log1p(distance / 4) * weights).sum() / weights.sum()
        + 3 * (yaw * known[:, 0]).mean()
        + 5 * beliefs
    )


@contextlib.contextmanager
def in_use(net: Net) -> Iterator[Landmarker]:
    """The half-trained network as the product would run it."""

    def run(pixels: Pixels) -> list[np.ndarray]:
        return [
            out[0].numpy() for out in net(torch.from_numpy(pixels).permute(2, 0, 1)[None].float())
        ]

    net.eval()
    with torch.no_grad():
        yield Landmarker(run)
    net.train()


def label_rough_heads(landmarker: Landmarker, labelled: list[Head]) -> None:
    """London's profiles have no landmarks, so the half-trained network labels them itself."""
    for head in labelled:
        if head.rough:
            estimate = landmarker.settle(Picture.from_pixels(head.pixels), head.frame)
            if estimate.confidence > 0.9:
                head.points = np.where(visibility(head.yaw) > 0, estimate.points, np.nan)
                head.frame, head.rough = estimate.frame, False


def train(fold: str, steps: int) -> Net:
    torch.manual_seed(0)
    unseen = held_out(fold)
    labelled = [head for head in heads() if head.person not in unseen]
    crops = Crops(labelled, np.random.default_rng(0))
    net = Net().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, steps, pct_start=0.08)
    start, recent = time.monotonic(), []
    for step in range(1, steps + 1):
        loss = loss_of(net, *crops.batch(_BATCH))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        recent.append(loss.item())
        if step == steps * 6 // 10:
            with in_use(net) as landmarker:
                label_rough_heads(landmarker, labelled)
        if step % 500 == 0:
            with in_use(net) as landmarker:
                crops.collect_decoys(landmarker, 700)
            print(
                f"{step} loss {np.mean(recent[-500:]):.3f} {time.monotonic() - start:.0f} s, "
                f"{len(crops.decoys)} decoys",
                flush=True,
            )
    return net.eval().to(memory_format=torch.contiguous_format)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fold", choices=[*FOLDS, "all"], default="all")
    parser.add_argument("--steps", type=int, default=14_000)
    args = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    net = train(args.fold, args.steps)
    path = weights_folder(args.fold) / "landmarker.onnx"
    example = (torch.zeros(1, 3, CROP, CROP),)
    torch.onnx.export(net, example, path, output_names=["points", "verdict"], dynamo=False)


if __name__ == "__main__":
    main()
