"""The bridge that an engine gets by default, as found by cross-validation over people."""

from __future__ import annotations

import dataclasses

from sideface.recognition.bridge import Bridge
from sideface.recognition.describer import Describer
from sideface.research.learning.bridges import (
    Choice,
    Views,
    centred_part,
    discriminant_part,
    kcca_parts,
)

_FRONTAL_SHARE = 0.6


def default_choice(describer: Describer) -> Choice:
    regions = describer.regions
    if not describer.capabilities.has_embedding:
        return Choice(regions, ridge=5.0, weighting=0.25)
    return Choice(regions, separate=True, weight=0.45 if len(regions) > 1 else 0.3)


def learn_bridge(describer: Describer, views: Views, choice: Choice | None = None) -> Bridge:
    """Kernel CCA; or beside an embedding, the linear discriminants of each region."""
    choice = choice or default_choice(describer)
    if not describer.capabilities.has_embedding:
        return Bridge(kcca_parts(describer, views, choice))
    weight = choice.weight / len(choice.regions) ** 0.5
    parts = (discriminant_part(describer.columns([region]), views) for region in choice.regions)
    lighter = (dataclasses.replace(p, weight=weight, frontal_share=_FRONTAL_SHARE) for p in parts)
    return Bridge((centred_part(describer.columns([0]), views), *lighter))
