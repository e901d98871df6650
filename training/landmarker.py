"""Train the landmarker."""

from __future__ import annotations

import time
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader

from sideface.core.geometry import MIRRORED, NAMES, Similarity, head_frame, visibility
from sideface.detection.landmarker import CROP, CROP_TO_FACE, Estimate, estimate_of
from training.landmark_crops import Crops, Place
from training.landmark_labels import Head

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
STEPS = 10_000

_HAS_BFLOAT16 = DEVICE == "cuda" or bool(torch.cpu.get_capabilities().get("avx512_bf16"))
_BATCH = 128
_ROUNDS = 20  # After each, the places that fool the network are collected.
_RELABEL_AFTER = 9
_HEAT = CROP // 4
_POINT_WEIGHTS = [0.3 if "ear" in name else 1.0 for name in NAMES]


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
        with torch.autocast(DEVICE, torch.bfloat16, enabled=self.training and _HAS_BFLOAT16):
            fine = self.fine(pixels / 64 - 2)
            middle = self.middle(fine)
            coarse = self.coarse(middle)
            whole = self.whole(coarse)
            up = self.coarse_up(coarse) + self.context(whole)[:, :, None, None]
            up = self.middle_up(middle + functional.interpolate(up, scale_factor=2))
            heat = self.heat(fine + functional.interpolate(up, scale_factor=2))
        return heat.float().flatten(2).softmax(2) @ self.grid, self.verdict(whole.float())


def loss_of(net: Net, pixels: Tensor, points: Tensor, facts: Tensor, by_point: Tensor) -> Tensor:
    found, verdict = net(pixels.permute(0, 3, 1, 2).float())
    target = torch.view_as_real(points).float()
    answers, known = facts.float().nan_to_num(), ~facts.isnan()
    weights = ~target.isnan().any(2) * by_point * answers[:, 4:]
    distance = ((found - target.nan_to_num()).square().sum(2) + 0.05).sqrt()
    yaw = functional.smooth_l1_loss(verdict[:, 0], answers[:, 0], reduction="none", beta=0.1)
    beliefs = functional.binary_cross_entropy_with_logits(
        verdict[:, 1:], answers[:, 1:4], known[:, 1:4].float()
    )
    return (
        (4 * torch.log1p(distance / 4) * weights).sum() / weights.sum()
        + 3 * (yaw * known[:, 0]).mean()
        + 7 * beliefs
    )


@torch.no_grad()
def look(net: Net, places: Sequence[Place], mirrored: bool = False) -> list[Estimate]:
    """The half-trained network's estimates, from crops as they are or from their mirror images."""
    estimates: list[Estimate] = []
    for start in range(0, len(places), 500):
        some = places[start : start + 500]
        crops = np.array(
            [picture.warp(frame @ CROP_TO_FACE, CROP, CROP) for picture, frame in some]
        )
        pixels = torch.from_numpy(crops).to(DEVICE).permute(0, 3, 1, 2).float()
        points, verdicts = (
            out.cpu().numpy() for out in net(pixels.flip(3) if mirrored else pixels)
        )
        if mirrored:
            points = points[:, MIRRORED] * [-1, 1] + [CROP - 1, 0]
            verdicts[:, 0] *= -1
        estimates += map(estimate_of, (frame for _, frame in some), points, verdicts)
    return estimates


def settled(net: Net, places: Sequence[Place]) -> list[Place]:
    """Where two passes lead."""
    for _ in range(2):
        found = zip(places, look(net, places), strict=True)
        places = [(p, e.frame if 3 < e.frame.scale < 2 * p.long_side else f) for (p, f), e in found]
    return list(places)


def collect_decoys(net: Net, crops: Crops, tries: int) -> None:
    """Let the network settle where there is no face, and keep the places that fool it."""
    starts, near = zip(*(crops.start_without_face() for _ in range(tries)), strict=True)
    places = settled(net, starts)
    for place, estimate, head in zip(places, look(net, places), near, strict=True):
        if estimate.confidence > 0.03 and not (head and _on_the_face(head, place[1])):
            crops.decoys.append(place)


def _on_the_face(head: Head, frame: Similarity) -> bool:
    off = head.frame.inverse @ frame
    return abs(off(0.36j) - 0.36j) < 0.9 and 0.45 < off.scale < 2.4 and abs(off.degrees) < 70


def relabel(net: Net, heads: Sequence[Head]) -> None:
    """The half-trained network labels the heads whose set gives no points. The mean of its answers
    for a crop and its mirror image is better than either, and follows CFP's conventions."""
    unsure = [head for head in heads if head.trust < 1]
    places = settled(net, [(head.picture, head.frame) for head in unsure])
    for head, a, b in zip(unsure, look(net, places), look(net, places, True), strict=True):
        if min(a.confidence, b.confidence) > 0.5 and _on_the_face(head, a.frame):
            if head.person.startswith("fairface"):
                head.yaw = (head.yaw + a.yaw + b.yaw) / 3
            head.points = np.where(visibility(head.yaw) > 0, (a.points + b.points) / 2, np.nan)
            head.frame, head.trust = head_frame(head.points, head.yaw), 0.35


class _Batches(torch.utils.data.Dataset):
    def __init__(self, crops: Crops) -> None:
        self.crops = crops

    def __getitem__(self, step: int) -> tuple[np.ndarray, ...]:
        return self.crops.batch(_BATCH, step)


def train(crops: Crops, path: Path, steps: int = STEPS, workers: int = 0) -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    net = Net().to(DEVICE, memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, steps, pct_start=0.08)
    by_point, start = torch.tensor(_POINT_WEIGHTS, device=DEVICE), time.monotonic()
    for number, some in enumerate(np.array_split(np.arange(steps), _ROUNDS), 1):
        net.train()
        losses = []
        for batch in DataLoader(_Batches(crops), None, sampler=some.tolist(), num_workers=workers):
            loss = loss_of(net, *(part.to(DEVICE, non_blocking=True) for part in batch), by_point)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            losses.append(loss.detach())
        net.eval()
        if number == _RELABEL_AFTER:
            relabel(net, crops.heads)
        if number < _ROUNDS:
            collect_decoys(net, crops, steps // 4)
        print(
            f"landmarker {number} of {_ROUNDS}: loss {torch.stack(losses).mean():.3f}, "
            f"{len(crops.decoys)} decoys, {time.monotonic() - start:.0f} s",
            flush=True,
        )
    net = net.to("cpu", memory_format=torch.contiguous_format)
    example = (torch.zeros(1, 3, CROP, CROP),)
    torch.onnx.export(net, example, path, output_names=["points", "verdict"], dynamo=False)
