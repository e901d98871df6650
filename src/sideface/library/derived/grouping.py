"""Put the library's waiting faces into groups, a batch to a transaction."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

from sideface.clustering.clusters import Cluster
from sideface.clustering.linking import Linker
from sideface.core.batches import in_batches
from sideface.core.progress import Progress, silent
from sideface.library.context import Context
from sideface.library.derived import refreshing, summaries
from sideface.library.derived.rebuilding import ready_engine
from sideface.storage import groups
from sideface.storage.queues import OPEN_GROUPS, WAITING_FACES
from sideface.storage.transactions import Counter, WriteTransaction

_BATCH = 4000  # faces or groups


def link_waiting(context: Context, expected: int = 0, progress: Progress = silent) -> None:
    """Group the faces that have no group yet. `expected` more are still to come."""
    with context.read() as tx:
        waiting = WAITING_FACES.size(tx)
        library_size = groups.count(tx) + waiting + expected
    batches = math.ceil(waiting / _BATCH)
    for _ in progress(range(batches), batches, "Grouping"):
        with context.write(ready_engine(context)) as writing:
            _link(context, writing, WAITING_FACES.first(writing, _BATCH), library_size)


def link_changed(context: Context, tx: WriteTransaction) -> None:
    """Group the waiting faces that this transaction has changed."""
    if waiting := WAITING_FACES.among(tx, refreshing.changed_faces(tx)):
        _link(context, tx, waiting, groups.count(tx) + len(waiting))


def _link(
    context: Context, tx: WriteTransaction, face_ids: Sequence[int], library_size: int
) -> None:
    """Group these waiting faces: as they were before, as the user said, or by their looks."""
    scorer = context.engines.stored().scorer
    summaries.summarise(tx, scorer, summaries.gather_faces(tx, face_ids))
    members = groups.members(tx, WAITING_FACES.among(tx, face_ids))
    WAITING_FACES.remove(tx, face_ids)
    # Until they are stored, the new clusters borrow ids that no group has had.
    first_key = tx.counter(Counter.GROUPS) + 1
    new = [Cluster(key, [member]) for key, member in enumerate(members.values(), first_key)]
    linker = _linker(context, tx, library_size)
    linker.link(new)
    OPEN_GROUPS.add(tx, _store_merges(context, tx, linker))


def finish(context: Context, progress: Progress = silent) -> None:
    """Let the faces that are left over join the groups, and pin each group of several faces."""
    with context.read() as tx:
        open_groups = OPEN_GROUPS.first(tx)
        library_size = groups.count(tx)
    batches = in_batches(open_groups, _BATCH)
    for batch in progress(batches, len(batches), "Joining"):
        with context.write(ready_engine(context)) as writing:
            linker = _linker(context, writing, library_size)
            linker.join(list(groups.clusters(writing, batch).values()))
            _store_merges(context, writing, linker)
    if open_groups:
        with context.write() as writing:
            OPEN_GROUPS.remove(writing, open_groups)
            groups.pin(writing, groups.unpinned_with_several_faces(writing))


def _linker(context: Context, tx: WriteTransaction, library_size: int) -> Linker:
    scorer = context.engines.stored().scorer
    load = functools.partial(groups.clusters, tx)
    return Linker(scorer, context.group_index(tx), load, library_size)


def _store_merges(context: Context, tx: WriteTransaction, linker: Linker) -> list[int]:
    """Returns the ids of the groups that are new or have grown."""
    last_id = tx.counter(Counter.GROUPS)
    index = context.group_index(tx)
    # The largest new group gets the lowest id.
    changed = sorted(linker.changed.values(), key=lambda c: (-len(c.members), c.key))
    for cluster in changed:
        if cluster.key > last_id:
            index.drop(cluster.key)  # It is read back from the store, under its own id.
            cluster.key = tx.next_id(Counter.GROUPS)
    wanted = {member.id: cluster.key for cluster in changed for member in cluster.members}
    now = groups.of_faces(tx, wanted)
    groups.move(tx, {face: group for face, group in wanted.items() if now.get(face) != group})
    groups.remove(tx, linker.removed)
    summaries.save(tx, context.engines.stored().scorer, changed)
    return [cluster.key for cluster in changed]
