"""The bridge that each kind of engine gets by default, as found by cross-validation over people."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

from sideface.engines.bridge import Bridge
from sideface.engines.describer import Describer
from sideface.learning.bridges import Choice, Views, centred_part, kcca_parts, with_crowd

_FRONTAL_SHARE = 0.55
_DENSITY_PENALTY = 0.45
_SCENE_PENALTY = 0.3


def default_choice(describer: Describer) -> Choice:
    regions = tuple(describer.regions)
    if describer.recipe["kind"] == "paper":
        return Choice(regions, ridge=5.0, weighting=0.25)
    return Choice(regions, separate=True, weight=0.55 if len(regions) > 1 else 0.3)


def learn_bridge(
    describer: Describer,
    views: Views,
    choice: Choice | None = None,
    scenes: Mapping[str, str] | None = None,
) -> Bridge:
    """Kernel CCA alone for the paper's description; beside the embedding for a network's."""
    parts = kcca_parts(describer, views, choice or default_choice(describer))
    if describer.recipe["kind"] == "paper":
        return with_crowd(Bridge(parts), views, scenes=scenes, scene_penalty=_SCENE_PENALTY)
    lighter = (dataclasses.replace(p, frontal_weight=_FRONTAL_SHARE * p.weight) for p in parts)
    return with_crowd(
        Bridge((centred_part(describer.columns([0]), views), *lighter)),
        views,
        density_penalty=_DENSITY_PENALTY,
        scenes=scenes,
        scene_penalty=_SCENE_PENALTY,
    )
