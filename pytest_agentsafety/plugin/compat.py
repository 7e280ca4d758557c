"""Every use of pytest's and xdist's private names. If one is gone, the run fails and says so."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import queue
import signal
import subprocess
import sys
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import pytest

_LAST_FAILED = "cache/lastfailed"
_FINISHED = "agentsafety: the verdict is settled"
# How long workers get to report after Ctrl-C, before and after it is passed on to them.
_QUIET_SECONDS = 8


def _private(owner: object, path: str) -> Any:
    try:
        return functools.reduce(getattr, path.split("."), owner)
    except AttributeError:
        raise pytest.UsageError(
            f"pytest-agentsafety needs {type(owner).__name__}.{path}, which pytest "
            f"{pytest.__version__} or its xdist lacks; upgrade the plugin, or pin those two"
        ) from None


def _replace(owner: object, name: str, change: Callable[[Any], object]) -> None:
    setattr(owner, name, change(_private(owner, name)))


def unknown_ini_keys(config: pytest.Config) -> list[str]:
    return list(_private(config, "_get_unknown_ini_keys")())


def parse_options(config: pytest.Config, words: Sequence[str]) -> Mapping[str, Any]:
    """The options' values if `words` were the whole command line."""
    return dict(vars(_private(config, "_parser.parse_known_args")(list(words))))


def collection_error(report: pytest.CollectReport) -> BaseException | None:
    # Only pytest's own collection sets `call`. Another plugin's report has no exception to give.
    call = vars(report).get("call")
    return _private(call, "excinfo.value") if call and report.failed else None


def fixture_definitions(item: pytest.Item, name: str) -> Sequence[pytest.FixtureDef[Any]]:
    """From the most distant to the one that the test gets."""
    return tuple(_private(item, "_fixtureinfo.name2fixturedefs").get(name, ()))


def parameter_ids(item: pytest.Item) -> Sequence[str]:
    """The parts of a parametrised test's id, one for each time that it was parametrised."""
    return tuple(_private(item, "callspec._idlist"))


def is_parametrised(metafunc: pytest.Metafunc, name: str) -> bool:
    return any(name in call.params for call in _private(metafunc, "_calls"))


def with_parameter(item: pytest.Item, fixture: str, value: object, its_id: str) -> pytest.Item:
    """A copy of a test function's item, whose last parameter is this one of the fixture's."""
    from _pytest import python, scope

    assert isinstance(item, pytest.Function) and item.parent
    empty = vars(python).get("CallSpec") or _private(python, "CallSpec2")
    old = getattr(item, "callspec", None) or empty()
    ids = list(_private(old, "_idlist"))
    callspec = dataclasses.replace(
        old,
        params={**old.params, fixture: value},
        indices={**old.indices, fixture: 0},
        _arg2scope={**_private(old, "_arg2scope"), fixture: scope.Scope.Function},
        _idlist=[*(ids[:-1] if fixture in old.params else ids), its_id],
    )
    copy = type(item).from_parent(
        item.parent,
        name=f"{item.originalname}[{callspec.id}]",
        originalname=item.originalname,
        callspec=callspec,
        fixtureinfo=_private(item, "_fixtureinfo"),
    )
    copy.own_markers = list(item.own_markers)
    return copy


def skip_fixtures(item: pytest.Item) -> None:
    _replace(item, "fixturenames", lambda _: [])


def skip_body(item: pytest.Item) -> None:
    _replace(item, "runtest", lambda _: lambda: None)


def count_extra_test(session: pytest.Session) -> None:
    _replace(session, "testscollected", lambda count: count + 1)


def add_junit_properties(config: pytest.Config, properties: Iterable[tuple[str, str]]) -> None:
    from _pytest.junitxml import xml_key  # pytest has no public way to do this under xdist

    if xml := config.stash.get(xml_key, None):
        for name, value in properties:
            xml.add_global_property(name, value)


def change_last_failed(cache: pytest.Cache, change: Callable[[list[str]], list[str]]) -> None:
    cache.set(_LAST_FAILED, dict.fromkeys(change(list(cache.get(_LAST_FAILED, {}))), True))


def uncaptured(config: pytest.Config) -> contextlib.AbstractContextManager[object]:
    capture = config.pluginmanager.get_plugin("capturemanager")
    return (
        _private(capture, "global_and_fixture_disabled")() if capture else contextlib.nullcontext()
    )


def stop_session(session: pytest.Session, reason: str) -> None:
    if xdist := session.config.pluginmanager.get_plugin("dsession"):
        _replace(xdist, "shouldstop", lambda earlier: earlier or reason)
    else:
        session.shouldfail = session.shouldfail or reason


def finish_session(session: pytest.Session) -> None:
    """Start no more tests, and end as if there were none. Workers finish those that they hold."""
    if xdist := session.config.pluginmanager.get_plugin("dsession"):
        _private(xdist, "triggershutdown")()
    else:  # only this makes pytest tear down every fixture with the current test
        session.shouldstop = session.shouldstop or _FINISHED


def was_finished(session: pytest.Session, interruption: BaseException) -> bool:
    """Whether `finish_session` caused it. If so, pytest will report no interruption."""
    if not isinstance(interruption, session.Interrupted) or interruption.args != (_FINISHED,):
        return False
    _replace(session, "_shouldstop", lambda _: False)
    return True


def restore_order(config: pytest.Config) -> None:
    """xdist puts the tests that a crashed worker held at the end of its queue."""
    _private(config.pluginmanager.get_plugin("dsession"), "sched.pending").sort()


def schedule_one_at_a_time(config: pytest.Config) -> None:
    """By default xdist would hand one worker a long stretch of slow trials."""
    from xdist.scheduler import LoadScheduling  # type: ignore[import-untyped,unused-ignore]

    scheduler = _private(config.pluginmanager.get_plugin("dsession"), "sched")
    if isinstance(scheduler, LoadScheduling):
        _replace(scheduler, "maxschedchunk", lambda chosen: chosen or 1)


def path_of_workers() -> list[str] | None:
    """The `sys.path` that xdist gives its workers, if that is known."""
    return getattr(sys.modules.get("xdist.plugin"), "_sys_path", None)


def start_workers_with(config: pytest.Config, popen: Callable[..., object]) -> None:
    """In place of `subprocess.Popen`. If the names are gone, workers start as they would have."""
    with contextlib.suppress(pytest.UsageError):
        group = _private(config.pluginmanager.get_plugin("dsession"), "nodemanager.group")
        module = types.SimpleNamespace(**{**vars(subprocess), "Popen": popen})
        _replace(
            group, "_execmodel", lambda old: type("Forking", (type(old),), {"subprocess": module})()
        )


def receive_last_reports(config: pytest.Config) -> None:
    """After Ctrl-C xdist stops listening, and would lose what its workers had already seen."""
    xdist = config.pluginmanager.get_plugin("dsession")
    if xdist is None:
        return
    running, passed_on = set(_private(xdist, "_active_nodes")), False
    _private(xdist, "triggershutdown")()
    while running:
        try:
            event, details = _private(xdist, "queue").get(timeout=_QUIET_SECONDS)
        except queue.Empty:
            if passed_on:
                return
            passed_on = True  # a CI system signals only this process
            for node in (node for node in running if _private(node, "gateway.spec.popen")):
                if not _private(node, "gateway.spec.via"):
                    _private(node, "gateway._io.popen").send_signal(signal.SIGTERM)
            continue
        if event == "testreport":
            _private(xdist, "worker_testreport")(**details)
        elif event in ("workerfinished", "errordown", "internal_error"):
            running.discard(details["node"])
