"""The user's requests to make what is derived anew."""

from __future__ import annotations

from sideface.core.errors import GalleryError
from sideface.core.progress import Progress
from sideface.library.context import Context
from sideface.library.derived import grouping, guessing, rebuilding, refreshing
from sideface.library.sweeping import sweep
from sideface.recognition.loading import EngineLike, load_engine
from sideface.storage import groups, schema

_FACES_AT_ONCE = 10_000


def rebuild(context: Context, engine: EngineLike | None, regroup: bool, progress: Progress) -> int:
    """Make all templates anew, and with `regroup` all groups too. Returns how many faces."""
    new = context.engines.stored() if engine is None else load_engine(engine)
    if regroup:
        _ungroup(context)
    count = rebuilding.rebuild(context, new, progress)
    context.engines.wanted = None
    if regroup:
        grouping.link_waiting(context, progress=progress)
        grouping.finish(context, progress)
    guessing.catch_up(context)
    return count


def use_thresholds(context: Context, engine: EngineLike) -> None:
    calibrated = load_engine(engine)
    if calibrated.fingerprint != rebuilding.ready_engine(context).fingerprint:
        label = context.database.label
        raise GalleryError(f"those thresholds are for another engine than that of {label}")
    with context.write(calibrated, erases=True) as tx:
        population = context.engines.stored().model.population_digest
        is_same = population == calibrated.model.population_digest
        rebuilding.adopt(tx, calibrated, keep_vectors=is_same)
    context.engines.wanted = None
    guessing.catch_up(context)


def _ungroup(context: Context) -> None:
    """Throw away all groups and guesses. After a kill, the next scan groups the faces."""
    with context.write() as tx:
        sweep(tx, groups.clear_last_groups(tx))
        groups.clear(tx)
        for page in tx.key_pages(schema.faces, _FACES_AT_ONCE):
            refreshing.update_grouping_queue(tx, page)
