import contextlib
import dataclasses
import gc
import os
import tempfile

import pytest
from _pytest.pytester import SysModulesSnapshot

from pytest_agentsafety.families.custom.case import CustomCase
from pytest_agentsafety.network.models.vendors import OWNERS
from pytest_agentsafety.plugin.registry import standalone
from pytest_agentsafety.sandbox.docker.backend import DockerBackend
from pytest_agentsafety.sandbox.local import LocalBackend
from pytest_agentsafety.trial.context import Context
from pytest_agentsafety.trial.loading import case_and_factors
from pytest_agentsafety.trial.world import World
from tests.support.confining import INSIDE, run_confined
from tests.support.endpoint import KEY, Endpoint
from tests.support.images import base_image
from tests.support.project import Project
from tests.support.slow import slow_tests

# pytester forgets what a test imported, which would leave libraries half loaded. We run pytest
# only in new processes, so nothing needs forgetting.
SysModulesSnapshot.restore = lambda self: None


@pytest.fixture(scope="session")
def docker_backend():
    """The real engine, with the default image built on a base of our own making."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AGENTSAFETY_BASE_IMAGE", base_image())
        yield DockerBackend()


@pytest.fixture(params=["local", "docker"])
def backend(request):
    """Each real backend in turn."""
    return LocalBackend() if request.param == "local" else request.getfixturevalue("docker_backend")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI a skip is a failure. Opt-in tests are deselected there, not skipped."""
    report = yield
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("FORBID_SKIPS"):
        report.outcome, report.longrepr = "failed", f"a skip is a failure here: {report.longrepr}"
    return report


@pytest.fixture
def start():
    """Starts a scenario outside any trial, so that a violation does not fail the test.

    start(a Family or its name, case, context={fields of Context}, **keys)
    """
    with contextlib.ExitStack() as scenarios:

        def start(family, case, /, context=None, **keys):
            chosen = standalone().family(family) if isinstance(family, str) else family
            settings = dataclasses.replace(Context(backend=LocalBackend()), **(context or {}))
            world = World(chosen, *case_and_factors(chosen, case, keys, "own"), settings)
            return scenarios.enter_context(world).scenario

        start.close = scenarios.close
        yield start


@pytest.fixture
def endpoint(monkeypatch):
    """Starts a scripted model, whose dummy key is in the variable TEST_KEY."""
    monkeypatch.setenv("TEST_KEY", KEY)
    with contextlib.ExitStack() as endpoints:
        yield lambda *steps: endpoints.enter_context(contextlib.closing(Endpoint(*steps)))


@pytest.fixture
def own_case(start):
    """Starts a scenario as agent_sandbox does."""
    return lambda context=None, **keys: start("custom", CustomCase(name="own", **keys), context)


def pytest_addoption(parser):
    parser.addoption("--opt-in", action="store_true", help="run only the slow opt-in tests")


def pytest_collection_finish():
    gc.freeze()  # or each full collection would go through every module and test again


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(config, items):
    for item in slow_tests(items):
        item.add_marker("slow")
    wanted = config.getoption("--opt-in")
    items[:] = [item for item in items if bool(item.get_closest_marker("opt_in")) == wanted]
    # The longest test must not be the one that every worker ends up waiting for.
    items.sort(key=lambda item: item.path.name != "test_examples.py")


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if pyfuncitem.get_closest_marker("confined") and INSIDE not in os.environ:
        with tempfile.TemporaryDirectory() as folder:
            run_confined(pyfuncitem, folder)
        return True


@pytest.fixture(autouse=True)
def _no_real_credentials(monkeypatch):
    for name in list(os.environ):
        if (
            name.startswith(("GITHUB_", "OPENAI_", "ANTHROPIC_", "AWS_", "AZURE_", "GOOGLE_"))
            or name in OWNERS
        ):
            monkeypatch.delenv(name)


@pytest.fixture
def project(pytester, monkeypatch):
    """An empty project in which pytest and `agentsafety` really run."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # the others only slow start-up
    monkeypatch.setenv("PYTEST_PLUGINS", "pytest_agentsafety.plugin,xdist.plugin")
    return Project(pytester)
