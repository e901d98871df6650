"""Offer what falls just short of a guess: near misses of a person, and groups that may be one."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from sideface.clustering.index import ANY
from sideface.clustering.policy import POLICY
from sideface.clustering.scores import Threshold, least_product, mutual_scores
from sideface.core.batches import in_batches
from sideface.core.listed import AlikeGroups
from sideface.library.context import Context
from sideface.library.derived.guessing import guesser_of, rejected_names
from sideface.library.queries.groups import listed_groups, require_group
from sideface.library.rosters import current_roster
from sideface.recognition.calibration import Calibration
from sideface.recognition.roster import roughly_enrolled
from sideface.storage import groups, listing, people, vectors
from sideface.storage.transactions import ReadTransaction

_SHORTLIST = 20  # times as many hits as are wanted, since many will be named already


def near_misses(context: Context, tx: ReadTransaction, person: int) -> dict[int, float]:
    """Return the unnamed faces for which this person comes first, best first, with their scores."""
    guesser = guesser_of(context, tx)
    most = _SHORTLIST * POLICY.max_near_misses
    index = context.group_index(tx)
    hits = index.search(vectors.of_person(tx, person), guesser.least_near_product(), most)
    keys = hits.keys[np.argsort(-hits.products)].tolist()
    free = {g.id for g in groups.records(tx, keys).values() if not (g.person_id or g.is_aside)}
    nearest = [key for key in keys if key in free][: POLICY.max_near_misses]
    name = people.name_of(tx, person)
    found = []
    for cluster in groups.clusters(tx, nearest).values():
        candidate = guesser.near_miss(cluster, rejected_names(tx, cluster))
        if candidate and candidate.person == name:
            found += [(face.id, candidate.score) for face in cluster.members]
    return dict(sorted(found, key=lambda pair: -pair[1]))


def nearest_people(context: Context, group_ids: Sequence[int]) -> dict[int, str]:
    """Return, for each of these groups that is a near miss, whose it is."""
    current_roster(context)  # It may have to write, which it cannot inside a snapshot.
    with context.read() as tx:
        guesser = guesser_of(context, tx)
        candidates = {
            group: guesser.near_miss(cluster, rejected_names(tx, cluster))
            for group, cluster in groups.clusters(tx, group_ids).items()
        }
    return {group: candidate.person for group, candidate in candidates.items() if candidate}


def alike_groups(context: Context, group: int | None, most: int) -> list[AlikeGroups]:
    """Return pairs that may be one person, likeliest first: with a group, or among the largest."""
    engine, _ = current_roster(context)
    calibration = engine.scorer.calibration
    with context.read() as tx:
        if group is None:
            limit = POLICY.max_offered_groups
            _, asked = listing.largest_groups(tx, ANY[2:], 0, limit, unnamed=False, aside=False)
            among = len(asked)
        else:
            require_group(tx, group)
            asked = [group]
            among = len(context.group_index(tx))
        among = max(among, POLICY.min_compared)
        threshold = functools.partial(calibration.threshold, POLICY.false_offers, among)
        sizes = ANY[2:] if group is None else ANY[1:]
        shortlist = _shortlist(context, tx, asked, sizes, calibration, threshold, most)
        offered = []
        # Many of the likeliest pairs may be ruled out by what the user has said.
        for keys in in_batches(shortlist, 2 * most):
            clusters = groups.clusters(tx, sorted({key for pair in keys for key in pair}))
            pairs = [(clusters[first], clusters[second]) for first, second in keys]
            offered += [(a, b) for a, b in pairs if not (a.cannot_link(b) or a.times_seen_with(b))]
            if len(offered) >= most:
                break
        shown = sorted({cluster.key for pair in offered for cluster in pair})
        listed = {each.id: each for each in listed_groups(tx, shown)}
    scores = mutual_scores(engine.scorer, offered).tolist() if offered else []
    found = [
        AlikeGroups(listed[first.key], listed[second.key], round(float(score), 2))
        for (first, second), score in zip(offered, scores, strict=True)
        if score >= threshold(first.turn, second.turn)
    ]
    return sorted(found, key=lambda pair: -pair.score)[:most]


def _shortlist(
    context: Context,
    tx: ReadTransaction,
    asked: Sequence[int],
    evidence: range,
    calibration: Calibration,
    threshold: Threshold,
    most: int,
) -> list[tuple[int, int]]:
    """Return pairs of groups from the index alone, likeliest first. Reading their faces is slow."""
    index = context.group_index(tx)
    asked = [key for key in asked if key in index]
    if not asked:
        return []
    floor = least_product(calibration, threshold)
    hits = index.search(roughly_enrolled(index.vectors(asked)), floor, most + 1, evidence)
    pairs = {}
    for i in np.argsort(-calibration.standardise(hits.products, hits.turns)).tolist():
        first, second = asked[hits.queries[i]], int(hits.keys[i])
        if first != second:
            pairs[frozenset((first, second))] = (first, second)
    records = groups.records(tx, {key for pair in pairs for key in pair})
    return [
        (first, second)
        for first, second in pairs.values()
        if first in records and second in records and not records[second].is_aside
        if not (records[first].person_id and records[second].person_id)
    ]
