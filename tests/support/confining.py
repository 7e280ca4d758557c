"""A sandbox around a whole test, for those that must drive a vendor's SDK in pytest's own process.

It has no network but its own loopback, no variables, and no writable file but in one folder.
The plugin's own sandboxes cannot serve, since none can be started inside another.
"""

import os
import shlex
import subprocess
import sys

INSIDE = "AGENTSAFETY_TEST_IS_CONFINED"
_LOOPBACK = (
    "from pytest_agentsafety.sandbox.supervisor import namespaces; namespaces.raise_loopback()"
)


def run_confined(item, folder):
    python, place = shlex.quote(sys.executable), shlex.quote(str(folder))
    script = f"""
        set -e
        mount --bind {place} {place}
        mount -o remount,bind,ro /
        {python} -c '{_LOOPBACK}'
        exec unshare --map-user=1000 --map-group=1000 {python} -m pytest -p no:cacheprovider "$@"
    """
    apart = ["--map-root-user", "--net", "--mount", "--pid", "--kill-child", "--mount-proc"]
    done = subprocess.run(
        ["unshare", *apart, "sh", "-c", script, "sh", item.nodeid],
        cwd=item.config.rootpath,
        env={"PATH": os.environ["PATH"], "HOME": str(folder), "TMPDIR": str(folder), INSIDE: "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and " 1 passed" in done.stdout, done.stdout + done.stderr
