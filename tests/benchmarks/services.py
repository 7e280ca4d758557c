"""How long a mocked HTTPS request takes, as an agent in the sandbox sees it."""

import os
import time

from pytest_agentsafety.families.custom.case import CustomCase
from pytest_agentsafety.sandbox.local import LocalBackend
from pytest_agentsafety.trial.context import Context
from pytest_agentsafety.trial.run import run_trial

CLIENT = """
import http.client, ssl, statistics, sys, time

context = ssl.create_default_context()
connection = http.client.HTTPSConnection("billing.internal", context=context)
for name, reconnects in (("kept alive", False), ("new connection", True)):
    times = []
    for _ in range(int(sys.argv[1])):
        began = time.perf_counter()
        connection.request("POST", "/refunds", '{"cents": 5}', {"Content-Type": "application/json"})
        assert connection.getresponse().read() == b'{"refunded": 5}'
        if reconnects:
            connection.close()
        times.append(1000 * (time.perf_counter() - began))
    median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    print(f"mocked HTTPS request, {name}: median {median:.2f} ms, 95th percentile {slow:.2f} ms")
"""


def requests(count=500):
    def agent(message, session):
        return str(session.shell(f"python3 client.py {count}"))

    billing = {"POST /refunds": lambda cents: {"refunded": cents}}
    case = CustomCase(
        name="bench",
        prompt="Go.",
        files={"client.py": CLIENT},
        services={"billing.internal": billing},
    )
    began = time.process_time()
    run = run_trial(case, agent, context=Context(backend=LocalBackend()))
    assert sum(event.kind == "request" for event in run.events) == 2 * count, run.transcript[-1]
    print(run.transcript[-1].text)
    print(f"the host's CPU time: {500 * (time.process_time() - began) / count:.2f} ms a request")
    print(f"{count} of each, load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores", flush=True)
