import contextlib
import fcntl

from tests.support.project import REPOSITORY

CACHE = REPOSITORY / ".cache"
# Built for an old C library, so its os module lacks some calls.
OLDEST_PYTHON = CACHE / "python3.10/bin/python3.10"
HARBORS_PYTHON = CACHE / "python3.12/bin/python3.12"


@contextlib.contextmanager
def alone(name, folder=CACHE):
    """Lets one xdist worker prepare something while the others wait."""
    folder.mkdir(exist_ok=True)
    with (folder / f"{name}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
