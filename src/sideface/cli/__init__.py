"""The command line: parse, call, print. Heavy libraries are imported inside the commands."""

from __future__ import annotations

import gc
import os
import signal
import sys

from sideface.core.errors import SidefaceError, UsageError

# These commands run one worker a core. Threads inside NumPy would only slow their start.
_PHOTO_COMMANDS = {"enroll", "identify", "verify", "locate", "people", "track", "serve"}


_signals: list[int] = []


def _stop(number: int, _frame: object) -> None:
    """End as on Ctrl-C, which removes any file that is half written."""
    _signals.append(number)
    if parallel := sys.modules.get("sideface.core.parallel"):
        parallel.stopping.set()
    raise KeyboardInterrupt


def main() -> None:
    status = 0
    gc.set_threshold(50_000)  # Collecting after every 700 new objects costs a tenth of the start.
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    try:
        _run()
    except SystemExit as done:
        status = done.code if isinstance(done.code, int) else int(done.code is not None)
    except KeyboardInterrupt:
        status = 130
    status = 128 + _signals[0] if _signals and status else status
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    except OSError:
        status = status or 1
    # Everything is written and closed by now, and unloading the networks takes a while.
    os._exit(status)


def _run() -> None:
    if _PHOTO_COMMANDS.intersection(sys.argv[1:2]):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        os.environ.setdefault("OMP_NUM_THREADS", "1")
    from sideface.cli.app import app
    from sideface.cli.terminal import prepare_terminal, say

    prepare_terminal()
    try:
        app(prog_name="sideface")
    except SidefaceError as error:
        say(f"error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        say(f"error: {error.filename or 'output'}: {error.strerror or error}")
        sys.exit(1)
    except MemoryError:
        say("error: out of memory; close other programs, or give less at a time")
        sys.exit(1)
