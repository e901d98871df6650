"""The REST API under load, on loopback: python -m benchmarks.rest [--requests 10000]"""

from __future__ import annotations

import argparse
import collections
import contextlib
import http.client
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sideface
from benchmarks.common import print_table, timed
from training.people import LONDON

CLIENTS = 8
TOKEN = "secret"


@dataclass(frozen=True)
class Server:
    port: int
    pid: int

    def post_all(self, route: str, forms: Sequence[dict[str, bytes]]) -> list[tuple[int, Any]]:
        """Each form's status and answer, from several clients at once."""
        own = threading.local()
        headers = {
            "Authorization": f"Bearer {TOKEN}",
            "Content-Type": "multipart/form-data; boundary=b0undary",
        }

        def post(form: dict[str, bytes]) -> tuple[int, Any]:
            if not hasattr(own, "connection"):
                own.connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
            parts = []
            for name, value in form.items():
                file = '; filename="upload"' if name == "photo" else ""
                parts += [
                    b"--b0undary\r\n",
                    f'Content-Disposition: form-data; name="{name}"{file}\r\n\r\n'.encode(),
                    value,
                    b"\r\n",
                ]
            own.connection.request(
                "POST", f"/api/{route}", b"".join([*parts, b"--b0undary--\r\n"]), headers
            )
            response = own.connection.getresponse()
            return response.status, response.read()

        with ThreadPoolExecutor(CLIENTS) as clients:
            answers = list(clients.map(post, forms))
        return [(status, json.loads(body) if status < 500 else None) for status, body in answers]

    @property
    def megabytes(self) -> int:
        return (
            int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[0])
            >> 10
        )


@contextlib.contextmanager
def serving(*arguments: object) -> Iterator[Server]:
    """`sideface serve` on a free loopback port."""
    command = [sys.executable, "-m", "sideface", "serve", *map(str, arguments), "--port", "0"]
    env = {**os.environ, "SIDEFACE_TOKEN": TOKEN}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=env, text=True) as process:
        try:
            link = process.stdout.readline().strip()
            (port,) = re.findall(rf"^http://127\.0\.0\.1:(\d+)/#token={TOKEN}$", link)
            yield Server(int(port), process.pid)
        finally:
            process.terminate()


def _perhaps_bad(photo: bytes, rng: random.Random) -> dict[str, bytes]:
    bad = [
        {"photo": b""},
        {"photo": photo[: rng.randrange(len(photo))]},
        {"photo": rng.randbytes(2000)},
        {"photo": photo[:150] + rng.randbytes(30) + photo[180:]},
        {"photo": photo, "landmarks": b'{"nose": [1e999, null]}'},
        {"person": b"no photo"},
    ]
    return rng.choice(bad) if rng.random() < 0.25 else {"photo": photo}


def rows(path: Path, requests: int) -> Iterator[tuple[str, object]]:
    photos = [photo.read_bytes() for photo in sorted(LONDON.glob("smiling_*/*.jpg"))] * 2
    with sideface.Gallery(path) as gallery, serving(path) as server:
        gallery.enroll_many((photo.stem, photo) for photo in LONDON.glob("neutral_front/*.jpg"))
        forms = [{"photo": photo} for photo in photos]
        list(gallery.identify_many(photos[:20])), server.post_all("identify", forms[:20])
        python_seconds, expected = timed(lambda: list(gallery.identify_many(photos)))
        rest_seconds, answers = timed(server.post_all, "identify", forms)
        yield "Python batch", f"{len(photos) / python_seconds:.0f} photos a second"
        yield (
            f"REST, {CLIENTS} clients on the same cores",
            f"{len(photos) / rest_seconds:.0f} ({python_seconds / rest_seconds:.0%})",
        )
        same = sum(
            a["faces"] == e.to_json()["faces"] for (_, a), e in zip(answers, expected, strict=True)
        )
        yield "Identical results", f"{same} of {len(photos)}"
        rng, statuses, memory = random.Random(0), collections.Counter(), []
        for _ in range(10):
            mixed = [_perhaps_bad(rng.choice(photos), rng) for _ in range(requests // 10)]
            statuses.update(status for status, _ in server.post_all("identify", mixed))
            memory.append(server.megabytes)
        yield f"Statuses of {requests:,} requests, a quarter of them bad", dict(statuses)
        yield "Server's memory after each tenth, MB", memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=10_000)
    with tempfile.TemporaryDirectory() as scratch:
        print_table(
            ("Measure", "Result"), rows(Path(scratch, "people.db"), parser.parse_args().requests)
        )


if __name__ == "__main__":
    main()
