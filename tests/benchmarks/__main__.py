"""python -m tests.benchmarks [NAME[=RUNS] ...]"""

import sys

from tests.benchmarks import (
    against_inspect,
    folders,
    observer,
    real_model,
    requires,
    sandboxed,
    scaling,
    services,
    simulated_search,
    stored,
    workers,
)
from tests.benchmarks.planted import searching

BENCHMARKS = {
    "local": against_inspect.local,
    "docker": against_inspect.docker,
    "throughput": scaling.throughput,
    "workers": workers.forked_against_ordinary,
    "observer": observer.observer,
    "growth": scaling.growth,
    "sandboxed": sandboxed.sandboxed,
    "warm": sandboxed.warm,
    "services": services.requests,
    "requires": requires.growth,
    "stored": stored.commands,
    "folders": folders.large_repository,
    "search": searching.planted,
    "search-rivals": searching.rivals,
    "search-simulated": simulated_search.simulated,
}
# These need a large download, so they run only when named.
OPT_IN = {"real-model": real_model.with_and_without_levers}

for argument in sys.argv[1:] or BENCHMARKS:
    name, *runs = argument.split("=")
    (BENCHMARKS | OPT_IN)[name](*map(int, runs))
