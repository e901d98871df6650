"""The bridge that each kind of engine gets by default, as found by cross-validation over people."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection

from sideface.recognition.bridge import Bridge
from sideface.recognition.describer import Describer
from sideface.research.learning.bridges import Choice, Views, centred_part, kcca_parts, with_crowd

_FRONTAL_SHARE = 0.55
_NETWORK_STUDIO_PENALTY = 0.05
_PAPER_STUDIO_PENALTY = 0.14


def default_choice(describer: Describer) -> Choice:
    regions = tuple(describer.regions)
    if describer.recipe["kind"] == "paper":
        return Choice(regions, ridge=5.0, weighting=0.25)
    return Choice(regions, separate=True, weight=0.53 if len(regions) > 1 else 0.3)


def learn_bridge(
    describer: Describer,
    views: Views,
    choice: Choice | None = None,
    studio: Collection[str] = (),
) -> Bridge:
    """Kernel CCA alone for the paper's description; beside the embedding for a network's."""
    parts = kcca_parts(describer, views, choice or default_choice(describer))
    if describer.recipe["kind"] == "paper":
        return with_crowd(Bridge(parts), views, studio, _PAPER_STUDIO_PENALTY)
    lighter = (dataclasses.replace(p, frontal_weight=_FRONTAL_SHARE * p.weight) for p in parts)
    bridge = Bridge((centred_part(describer.columns([0]), views), *lighter))
    return with_crowd(bridge, views, studio, _NETWORK_STUDIO_PENALTY)
