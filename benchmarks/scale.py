"""Search in a very large gallery: python -m benchmarks.scale [--people N] [--postgres URL]

The people are synthetic: templates drawn from a Gaussian with the mean and covariance of real ones.
"""

from __future__ import annotations

import argparse
import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.common import SIDEFACE, print_table, run, timed
from benchmarks.synthetic import add_photo
from sideface import Gallery
from sideface.core.arrays import Matrix
from sideface.core.described import DescribedFace
from sideface.core.faces import face_at
from sideface.core.geometry import average_face
from sideface.core.media import Media
from sideface.core.parallel import single_threaded_libraries
from sideface.library.context import Context
from sideface.recognition.engine import Engine
from sideface.research.datasets.dataset import Sample
from sideface.research.learning.observations import as_probes, observe
from sideface.storage import people, schema, vectors
from sideface.storage.bulk import BulkInsert
from sideface.storage.locations import open_database
from sideface.storage.transactions import Counter
from sideface.storage.vectors import PersonVector
from training.people import shots

_BATCH = 20_000


def fill(location: str, count: int, like: Matrix | None = None) -> Matrix:
    """Add synthetic people, without crops, through the store. Returns their vectors."""
    rng = np.random.default_rng(0)
    face = face_at(60 * average_face(0) + 99, 0, (200, 200))
    batches = []
    with contextlib.closing(Context(open_database(location))) as context:
        engine = context.engines.current()
        size = engine.model.bridge.size
        like = rng.normal(size=(500, size)) if like is None else like
        mixing = np.linalg.cholesky(np.cov(like, rowvar=False) + 1e-9 * np.eye(size))
        for start in range(0, count, _BATCH):
            drawn = like.mean(0) + rng.normal(size=(min(_BATCH, count - start), size)) @ mixing.T
            described = [DescribedFace(face, row[None]) for row in drawn.astype(np.float32)]
            batches.append(engine.scorer.enrolled_vectors(described))
            with context.write(engine) as tx:
                rows = BulkInsert(tx)
                new = []
                for number, (each, vector) in enumerate(
                    zip(described, batches[-1], strict=True), start
                ):
                    person = tx.next_id(Counter.PEOPLE)
                    face_id, _ = add_photo(tx, rows, Media("", str(number), str(number), 1), each)
                    rows.add(schema.people, people.person_row(person, f"synthetic {number}"))
                    rows.add(
                        schema.names, {"face_id": face_id, "person_id": person, "source": "user"}
                    )
                    new.append(PersonVector(person, 0.0, vector))
                rows.flush()
                vectors.put(tx, new)
    return np.vstack(batches)


def hnsw_rows(url: str, probes: Matrix) -> Iterator[tuple[str, str]]:
    """What pgvector's index would do, which sideface does not use. It is dropped again."""
    import psycopg
    from pgvector.psycopg import register_vector

    with psycopg.connect(url, autocommit=True, prepare_threshold=None) as server:
        register_vector(server)

        def first(probe: Matrix) -> object:
            return server.execute(
                "SELECT id FROM person_vectors ORDER BY vector <#> %s LIMIT 5", [probe]
            ).fetchone()

        exact, column = list(map(first, probes)), f"vector({probes.shape[1]})"
        server.execute("SET maintenance_work_mem = '2GB'")
        server.execute(
            f"CREATE TEMP TABLE person_vectors AS SELECT id, vector::{column} FROM person_vectors"
        )
        seconds, _ = timed(
            server.execute, "CREATE INDEX ON person_vectors USING hnsw (vector vector_ip_ops)"
        )
        yield "HNSW: building it", f"{seconds:.0f} s"
        server.execute("SET enable_seqscan = off")
        for breadth in (40, 200, 1000):  # pgvector's default, and its most
            server.execute(f"SET hnsw.ef_search = {breadth}")
            times, found = zip(*(timed(first, probe) for probe in probes), strict=True)
            agree = np.mean([a == b for a, b in zip(found, exact, strict=True)])
            yield (
                f"HNSW, ef_search {breadth}: first candidates kept",
                f"{agree:.1%}, {1000 * np.median(times):.0f} ms",
            )


def rows(location: str, count: int) -> Iterator[tuple[str, str]]:
    import faiss

    cfp = [shot for shot in shots() if shot.source == "cfp"]
    fronts = [shot for shot in cfp if shot.pose == "frontal" and shot.path.stem <= "04"]
    sides = [shot for shot in cfp if shot.pose == "profile" and shot.path.stem <= "02"]
    with Gallery(location) as gallery:
        engine: Engine = gallery.engine
        real, asked = (
            observe(engine, [Sample(s.person, str(s.path)) for s in each])
            for each in (fronts, sides)
        )
        # Half of the probes' people are enrolled, and the other half are strangers.
        gallery.enroll_many((shot.person, shot.path) for shot in fronts[:600:4])
    with contextlib.closing(open_database(location)) as database, database.read() as tx:
        enrolled = vectors.after(tx, 0, count)
        names = [people.name_of(tx, person) for person in enrolled.people]
    seconds, synthetic = timed(
        fill,
        location,
        count - len(names),
        np.vstack([one.found.template for one in real]),
    )
    yield "Filling it", f"{seconds:.0f} s"

    flat = faiss.IndexFlatIP(synthetic.shape[1])
    flat.add(np.vstack([enrolled.vectors, synthetic]))
    names += [f"synthetic {number}" for number in range(len(synthetic))]
    faces = as_probes(engine, [one for one in asked if one.face])
    probes = engine.scorer.probe_vectors(faces)
    exact = [names[i] for i in flat.search(probes, 1)[1][:, 0]]
    with Gallery(location) as gallery, single_threaded_libraries():
        seconds, identifier = timed(gallery.identifier)
        matcher = identifier.matcher
        yield "Opening it first, which builds any index", f"{seconds:.1f} s"
        times, answers = zip(*(timed(matcher.rank, face) for face in faces), strict=True)
        yield (
            "One search, median / 99th percentile",
            "{:.1f} / {:.1f} ms".format(*1000 * np.percentile(times, [50, 99])),
        )
        agree = np.array(
            [found[0].person == name for (found, *_), name in zip(answers, exact, strict=True)]
        )
        yield f"First candidate of exact search, {len(probes)} profiles", f"{agree.mean():.1%}"
        times = [timed(flat.search, probe[None], 5)[0] for probe in probes[:20]]
        yield "FAISS flat search, median", f"{1000 * np.median(times):.1f} ms"
        named = [found[0].score >= threshold for found, _, threshold in answers[300:]]
        yield "Strangers past the threshold", f"{sum(named)} of {len(named)}"
    for label, command in (
        ("Cold `identify`", ("identify", location, sides[0].path)),
        ("Enrolling one more", ("enroll", location, fronts[-1].path, "--name", "one more")),
        ("Cold `identify` after that", ("identify", location, sides[0].path)),
        ("`forget`", ("forget", location, "one more", "--yes")),
    ):
        ran = run(*SIDEFACE, *command)
        yield label, f"{ran.seconds:.2f} s, {ran.megabytes:.0f} MB"
    if Path(location).exists():
        yield "File size, without crops", f"{Path(location).stat().st_size / 1e9:.1f} GB"
    else:
        yield from hnsw_rows(location, probes[::2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=1_000_000)
    parser.add_argument("--postgres", metavar="URL", help="an empty database, in place of SQLite")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        location = args.postgres or f"{scratch}/people.db"
        print_table((f"{args.people:,} people", "Measured"), rows(location, args.people))


if __name__ == "__main__":
    main()
