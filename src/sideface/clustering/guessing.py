"""Say whose a cluster is, which of its faces get that name, and who only comes near."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from sideface.clustering.clusters import Cluster, Guess, Member
from sideface.clustering.policy import POLICY
from sideface.clustering.scores import least_product
from sideface.core.arrays import Matrix
from sideface.core.described import bare_face
from sideface.core.faces import Candidate, Decision
from sideface.recognition.matcher import Matcher
from sideface.recognition.roster import Roster
from sideface.recognition.scorer import Scorer
from sideface.recognition.second_faces import BEYOND_DOUBT, Claim, outranked


class Guesser:
    """Compares the clusters of a library of `group_count` groups with the people of a roster."""

    def __init__(self, scorer: Scorer, roster: Roster, group_count: int) -> None:
        self._scorer = scorer
        self._roster = roster
        self._max_rate = POLICY.max_false_guesses * max(roster.size, 1) / max(group_count, 1)

    def match(self, cluster: Cluster, rejected: frozenset[str]) -> str | None:
        """Return the name that a cluster with no confirmed face is guessed to have."""
        is_judged = self._roster.size and not all(face.is_flawed for face in cluster.members)
        if not is_judged or cluster.is_aside:
            return None
        return self._matcher(cluster).judge(cluster.face, Decision(None, rejected)).match

    def near_miss(self, cluster: Cluster, rejected: frozenset[str]) -> Candidate | None:
        """Return whom a cluster comes nearest, if it comes near anybody who is not rejected."""
        _, allowed, _ = self._matcher(cluster).rank(cluster.face, rejected)
        if allowed and allowed[0].score >= self._near_threshold(cluster.turn, 0.0):
            return allowed[0]
        return None

    def least_guessed_product(self) -> float:
        """Return the inner product with a person's vector below which no group is theirs."""
        calibration = self._scorer.calibration
        rate = min(max(POLICY.single_guess_rate, POLICY.group_guess_rate), self._max_rate)
        size = self._roster.size
        return least_product(calibration, lambda *turns: calibration.threshold(rate, size, *turns))

    def least_near_product(self) -> float:
        """Return the inner product with a person's vector below which no group comes near."""
        return least_product(self._scorer.calibration, self._near_threshold)

    def guesses(
        self, person: int, vector: Matrix, faces: Sequence[Member], rivals: Sequence[Member]
    ) -> dict[int, Guess | None]:
        """Return the guess, or None, of each of these faces of a person's groups.

        `rivals` are the faces in the same photos that are already confirmed or guessed as the
        person. A guessed one may lose the name, and is then returned too.
        """
        claimants = {face.id: face for face in (*rivals, *faces)}
        scores = {face.id: face.guess.score if face.guess else math.inf for face in rivals}
        for face, score in zip(faces, self._scores(faces, vector), strict=True):
            if person not in face.rejected and not face.is_aside:
                scores[face.id] = round(score, 2)
        rate = BEYOND_DOUBT * POLICY.single_guess_rate
        beyond_doubt = self._scorer.calibration.threshold(rate, self._roster.size, 0, 0)
        claims = {
            face: Claim((person, claimants[face].showing.photo), score, beyond_doubt)
            for face, score in scores.items()
        }
        losers = outranked(claims, lambda a, b: claimants[a].showing.is_with(claimants[b].showing))
        result: dict[int, Guess | None] = {
            face.id: Guess(person, scores[face.id]) if face.id in scores else None for face in faces
        }
        return result | dict.fromkeys(losers)

    def _scores(self, faces: Sequence[Member], vector: Matrix) -> list[float]:
        probes = self._scorer.probe_vectors([bare_face(f.template, f.turn) for f in faces])
        turns = np.array([face.turn for face in faces])
        return self._scorer.calibration.standardise(probes @ vector, turns).tolist()

    def _matcher(self, cluster: Cluster) -> Matcher:
        rate = POLICY.group_guess_rate if cluster.evidence > 1 else POLICY.single_guess_rate
        return Matcher(self._roster, self._scorer, min(rate, self._max_rate), top=2)

    def _near_threshold(self, turns: Matrix | float, other_turns: Matrix | float) -> Matrix:
        among = max(self._roster.size, POLICY.min_compared)
        return self._scorer.calibration.threshold(POLICY.near_miss_rate, among, turns, other_turns)
