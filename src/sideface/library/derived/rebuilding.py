"""Make templates and vectors anew: for another engine, or because they are damaged."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import logging
import re
from collections.abc import Callable, Iterator

from sideface.core.described import DescribedFace
from sideface.core.errors import DamageError, GalleryError, PhotoError, TemplateDamageError
from sideface.core.parallel import Result, ordered_map
from sideface.core.progress import Progress, silent
from sideface.core.version import VERSION
from sideface.library.context import Context
from sideface.library.derived import pooling, summaries
from sideface.library.engines import model_to_store
from sideface.recognition.engine import Engine
from sideface.storage import faces, groups, listing, schema, state, vectors
from sideface.storage.faces import Description
from sideface.storage.transactions import ReadTransaction, WriteTransaction

_FACES_AT_ONCE = 200
_log = logging.getLogger("sideface")


def ready_engine(context: Context) -> Engine:
    """Return the engine, once the stored templates are those that this release makes with it."""
    with context.database.lock:
        with context.read() as tx:
            now = state.read(tx)
            engine = context.engines.current()
        if now.fingerprint == engine.fingerprint:
            return engine
        label = context.database.label
        # If this process has compared faces already, another release has changed them since.
        if context.roster is not None or _numbers(now.release) > _numbers(VERSION):
            raise GalleryError(
                f"{label} holds templates of another version of the {now.engine} engine "
                f"(from sideface {now.release}); upgrade sideface, or run `sideface rebuild`"
            )
        _log.warning("The engine of %s has changed; rebuilding from the stored faces.", label)
        rebuild(context, context.engines.stored())
        return context.engines.current()


def retry_after_rebuild(context: Context, work: Callable[[], Result]) -> Result:
    """If the work meets a damaged vector or template, make them all anew and do it again."""
    try:
        return work()
    except TemplateDamageError:
        if context.database.in_transaction:
            raise
        with context.database.lock:
            with contextlib.suppress(DamageError):  # Another thread may have come first.
                return work()
            label = context.database.label
            _log.warning("%s is damaged; rebuilding it from the stored faces.", label)
            rebuild(context, context.engines.stored())
        return work()


def rebuild(context: Context, engine: Engine, progress: Progress = silent) -> int:
    """Make every template anew from the stored crops, in one transaction. Returns how many."""
    engine.prepare()

    def redo(item: tuple[int, Description]) -> tuple[int, Description]:
        face, stored = item
        return face, Description(stored.version_id, redescribed(engine, stored.described, face))

    with context.write(erases=True, progress=progress) as tx:
        total = tx.count(schema.crops)
        redone = iter(progress(ordered_map(redo, _every_crop(tx)), total, "Rebuilding"))
        while batch := dict(itertools.islice(redone, _FACES_AT_ONCE)):
            faces.overwrite_descriptions(tx, batch)
        adopt(tx, engine)
    return total


def adopt(tx: WriteTransaction, engine: Engine, *, keep_vectors: bool = False) -> None:
    """Record, within a change that erases, that this is now the gallery's engine."""
    state.set_engine(tx, engine.name, engine.fingerprint, model_to_store(engine))
    if not keep_vectors:
        vectors.clear(tx)
        pooling.pool_people(tx, engine, listing.listed_people(tx))
        summaries.summarise(tx, engine.scorer, groups.all_ids(tx))


def redescribed(engine: Engine, stored: DescribedFace, face: int | str) -> DescribedFace:
    """Describe a face from its crop, with today's landmarks unless a person placed them. `face` is
    its id or its photo's path, for messages."""
    assert stored.crop is not None
    try:
        anew = engine.describe_crop(stored.crop, engine.locator.refresh(stored.crop, stored.face))
    except PhotoError as error:
        raise GalleryError(
            f"the stored crop of face {face} is damaged; forget that photo, or drop its folder, "
            "and add it again"
        ) from error
    return dataclasses.replace(anew, flaw=stored.flaw, quality=stored.quality)


def _every_crop(tx: ReadTransaction) -> Iterator[tuple[int, Description]]:
    for page in tx.key_pages(schema.crops, _FACES_AT_ONCE):
        yield from faces.descriptions(tx, page, templates=False).items()


def _numbers(release: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", release)]
