"""Keep the library's guesses in step with what is confirmed."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Sequence

from sideface.clustering.clusters import Cluster, Guess, Member
from sideface.clustering.guessing import Guesser
from sideface.library.context import Context
from sideface.library.rosters import current_roster
from sideface.storage import faces, groups, people, schema, vectors
from sideface.storage.queues import UNJUDGED_GROUPS
from sideface.storage.transactions import Counter, ReadTransaction, WriteTransaction

_BATCH = 1000  # groups or people
_ALL_HITS = 2**31


def catch_up(context: Context) -> None:
    """Judge each group that has changed, or that a person who has changed may fit."""
    while True:
        with context.read() as tx:
            if not _is_behind(tx):
                return
        engine, _ = current_roster(context)
        with context.write(engine) as writing:
            _judge_a_batch(context, writing)


def catch_up_within(context: Context, tx: WriteTransaction) -> None:
    """As `catch_up`, but all in this transaction."""
    while _is_behind(tx):
        _judge_a_batch(context, tx)


def mark_caught_up(tx: WriteTransaction) -> None:
    """Take the guesses as they are."""
    UNJUDGED_GROUPS.remove(tx, UNJUDGED_GROUPS.first(tx))
    tx.set_counter(Counter.GUESSED_UP_TO, tx.counter(Counter.PERSON_VECTORS))


def rejudge_faces(tx: WriteTransaction, face_ids: Iterable[int]) -> None:
    """Mark these faces' guesses as due. A face that has no group has no guess either."""
    face_ids = list(face_ids)
    group_of = groups.of_faces(tx, face_ids)
    UNJUDGED_GROUPS.add(tx, group_of.values())
    groups.remove_guesses(tx, [face for face in face_ids if face not in group_of])


def guesser_of(context: Context, tx: ReadTransaction) -> Guesser:
    engine, roster = current_roster(context)
    context.check_engine(tx, engine)
    return Guesser(engine.scorer, roster, groups.count(tx))


def rejected_names(tx: ReadTransaction, cluster: Cluster) -> frozenset[str]:
    return frozenset(people.names_of(tx, cluster.rejected).values())


def _is_behind(tx: ReadTransaction) -> bool:
    has_new_people = tx.counter(Counter.PERSON_VECTORS) > tx.counter(Counter.GUESSED_UP_TO)
    return bool(UNJUDGED_GROUPS.first(tx, 1)) or (has_new_people and groups.is_any(tx))


def _judge_a_batch(context: Context, tx: WriteTransaction) -> None:
    guesser = guesser_of(context, tx)
    _queue_groups_of_changed_people(context, tx, guesser)
    batch = UNJUDGED_GROUPS.first(tx, _BATCH)
    UNJUDGED_GROUPS.remove(tx, batch)
    _judge(tx, guesser, batch)


def _queue_groups_of_changed_people(
    context: Context, tx: WriteTransaction, guesser: Guesser
) -> None:
    changed = vectors.after(tx, tx.counter(Counter.GUESSED_UP_TO), _BATCH)
    if not changed.people or UNJUDGED_GROUPS.size(tx) >= groups.count(tx):
        tx.set_counter(Counter.GUESSED_UP_TO, tx.counter(Counter.PERSON_VECTORS))
        return
    index = context.group_index(tx)
    hits = index.search(changed.vectors, guesser.least_guessed_product(), _ALL_HITS)
    affected = {*hits.keys.tolist(), *groups.of_people(tx, changed.people)}
    UNJUDGED_GROUPS.add(tx, groups.without_confirmed_faces(tx, affected))
    tx.set_counter(Counter.GUESSED_UP_TO, int(changed.ids[-1]))


def _judge(tx: WriteTransaction, guesser: Guesser, group_ids: Sequence[int]) -> None:
    """Settle whose each group is, and then which of its faces are guessed as them."""
    clusters = groups.clusters(tx, group_ids)
    owners = {group: _owner(tx, guesser, cluster) for group, cluster in clusters.items()}
    records = groups.records(tx, clusters).values()
    changed = [r._replace(person_id=owners[r.id]) for r in records if r.person_id != owners[r.id]]
    groups.put_records(tx, changed)

    outdated = []
    unguessed: dict[int, list[Member]] = collections.defaultdict(list)
    for group, cluster in clusters.items():
        owner = owners[group]
        for face in cluster.members:
            if face.person or _has_valid_guess(face, owner):
                continue
            if face.guess:
                outdated.append(face.id)
            if owner:
                unguessed[owner].append(face)
    groups.remove_guesses(tx, outdated)
    for person, members in unguessed.items():
        groups.set_guesses(tx, _guesses(tx, guesser, person, members))


def _owner(tx: ReadTransaction, guesser: Guesser, cluster: Cluster) -> int | None:
    if cluster.confirmed:
        return min(cluster.confirmed)
    name = guesser.match(cluster, rejected_names(tx, cluster))
    return people.with_spelling(tx, name) if name else None


def _has_valid_guess(face: Member, owner: int | None) -> bool:
    is_owners = face.guess is not None and face.guess.person == owner
    return is_owners and owner not in face.rejected and not face.is_aside


def _guesses(
    tx: ReadTransaction, guesser: Guesser, person: int, members: Sequence[Member]
) -> dict[int, Guess | None]:
    in_their_photos = faces.of_photos(tx, {member.showing.photo for member in members})
    named = (
        row for table in (schema.names, schema.guesses) for row in tx.rows(table, in_their_photos)
    )
    rivals = groups.members(tx, [row.face_id for row in named if row.person_id == person])
    (vector,) = vectors.of_person(tx, person)
    return guesser.guesses(person, vector, members, list(rivals.values()))
