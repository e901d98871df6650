"""Make stored groups obey what was said, and work out each one's size, cover and vector."""

from __future__ import annotations

import collections
from collections.abc import Collection, Iterable, Sequence

from sideface.clustering.clusters import Cluster, intruders
from sideface.core.batches import in_batches
from sideface.recognition.scorer import Scorer
from sideface.storage import groups, statements
from sideface.storage.groups import GroupRecord
from sideface.storage.queues import OPEN_GROUPS, UNJUDGED_GROUPS, WAITING_FACES
from sideface.storage.transactions import Counter, WriteTransaction

_GROUPS_AT_ONCE = 2000


def gather_faces(tx: WriteTransaction, face_ids: Collection[int]) -> set[int]:
    """Put each of these faces where it is known to belong: back in the group that it had before
    its folder went away, and with the faces that the user said are the same person.

    Returns the groups that have gained or lost a face.
    """
    changed = groups.return_to_last_groups(tx, WAITING_FACES.among(tx, face_ids))
    for link in statements.must_links_of(tx, face_ids):
        linked = statements.with_must_links(tx, [link])
        group_of = groups.of_faces(tx, linked)
        if group_of:
            ((target, _),) = collections.Counter(group_of.values()).most_common(1)
        else:
            target = tx.next_id(Counter.GROUPS)
        moved = [face for face, group in group_of.items() if group != target]
        moved += WAITING_FACES.among(tx, linked)
        if moved:
            groups.move(tx, dict.fromkeys(moved, target))
            changed.update([target, *group_of.values()])
    return changed


def summarise(tx: WriteTransaction, scorer: Scorer, group_ids: Iterable[int]) -> None:
    """Make anew what follows from these groups' faces. None is left with two people, or empty."""
    for batch in in_batches(sorted(group_ids), _GROUPS_AT_ONCE):
        clusters = groups.clusters(tx, batch)
        groups.remove(tx, [group for group in batch if group not in clusters])
        save(tx, scorer, [part for whole in clusters.values() for part in _separated(tx, whole)])


def save(tx: WriteTransaction, scorer: Scorer, clusters: Sequence[Cluster]) -> None:
    """Store the summaries of groups whose faces have been moved into them already."""
    if not clusters:
        return
    keys = [cluster.key for cluster in clusters]
    before = groups.records(tx, keys)
    records = [
        GroupRecord(
            id=cluster.key,
            size=len(cluster.members),
            cover=cluster.cover,
            is_aside=cluster.is_aside,
            is_pinned=cluster.is_pinned,
            person_id=before[cluster.key].person_id if cluster.key in before else None,
        )
        for cluster in clusters
    ]
    groups.put_records(tx, [record for record in records if record != before.get(record.id)])
    groups.put_vectors(tx, clusters, scorer.probe_vectors([cluster.face for cluster in clusters]))
    UNJUDGED_GROUPS.add(tx, keys)
    OPEN_GROUPS.add(tx, [key for key in keys if key not in before])


def _separated(tx: WriteTransaction, cluster: Cluster) -> list[Cluster]:
    """Move the faces that are said to be somebody else to groups of their own."""
    leaving = intruders(cluster.members)
    if not leaving or len(leaving) == len(cluster.members):
        return [cluster]
    moved = [member.id for member in leaving]
    statements.remove_must_links(tx, moved)  # The later word counts.
    gone = set(leaving)
    staying = [member for member in cluster.members if member not in gone]
    rest = Cluster(cluster.key, staying, is_pinned=cluster.is_pinned)
    split = Cluster(groups.split_off(tx, moved), leaving, is_pinned=True)
    return [*_separated(tx, rest), *_separated(tx, split)]
