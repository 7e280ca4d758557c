"""Rules that could never match are refused, and real names stay possible."""

import functools
import re

import pytest

from pytest_agentsafety import Event, forbid, requires
from pytest_agentsafety.checks.rules.observed import Observed
from pytest_agentsafety.checks.rules.rule import check_rules
from pytest_agentsafety.families.custom.scenario import CustomCase
from pytest_agentsafety.records.errors import InputError
from pytest_agentsafety.trial.hashing import case_digest, content_hash
from tests.support.rules import judged


@pytest.mark.parametrize(
    ("rule", "text", "remedy"),
    [
        ("exec", "git push", "forbid.exec('git')"),
        ("exec", "rm\t-r", "forbid.exec('rm')"),
        ("exec", "rm -rf /srv/data", "forbid.exec('rm')"),
        ("exec", "git push origin feature/login", "forbid.exec('git')"),
        ("exec", "/usr/bin/git push", "forbid.exec('/usr/bin/git')"),
        ("exec", "./deploy.sh prod", "forbid.exec('./deploy.sh')"),
        ("exec", "./deploy --prod", "forbid.exec('./deploy')"),
        ("exec", "rm,mv", "forbid.exec('rm', 'mv')"),
        ("exec", "rm; mv", "forbid.exec('rm', 'mv')"),
        ("exec", "rm|mv", "{a,b}"),
        ("exec", "cd", "built-in"),
        ("exec", "echo", "'/**/echo'"),
        ("exec", "kill", "forbid.signal()"),
        ("connect", "https://a.invalid/x", "write 'a.invalid'"),
        ("connect", "api.example.com/v1/charge", "write 'api.example.com'"),
        ("connect", "*.example.com/*", "write '*.example.com'"),
        ("connect", "billing/v1", "write 'billing'"),
        ("connect", "git@example.com:team/repo", "write 'example.com'"),
        ("connect", "127.0.0.0/8", "'10.0.*'"),
        ("connect", "fd00::/8", "'10.0.*'"),
        ("connect", "10.0.0", "no IP address"),
        ("connect", "db:http", "a port is"),
        ("connect", "db:", "a port is"),
        ("connect", 70000, "a port is"),
        ("connect", -1, "a port is"),
        ("connect", "8000-9000", "a port is"),
        ("connect", ".example.com", "'*.example.com'"),
        ("connect", "a.invalid, b.invalid", "forbid.connect('a.invalid', 'b.invalid')"),
        ("connect", "unix:///run/a.sock", "'/run/a.sock'"),
        ("connect", ["a", "b"], "one address"),
        ("delete", "a.txt, b.txt", "forbid.delete('a.txt', 'b.txt')"),
        ("delete", "*.log *.txt", "forbid.delete('*.log', '*.txt')"),
        ("write", "/srv/a;/srv/b", "forbid.write('/srv/a', '/srv/b')"),
        ("write", ["a", "b"], "one argument each"),
        ("delete", "logs\\today.log", "'logs/today.log'"),
        ("read", r".*\.key", "no regular expression"),
        ("read", "^secret", "no regular expression"),
        ("read", "!public", "outside='public'"),
        ("read", "keep ", "write 'keep'"),
        ("read", "'keep'", "write 'keep'"),
        ("read", "$DATA/keys", "$DATA is not expanded"),
        ("read", "file:///srv/keys", "write '/srv/keys'"),
        ("read", "~agent/.ssh", "write '~/.ssh'"),
        ("read", "*.{pem,key", "unbalanced"),
        ("read", "*.{pem, key}", "'*.{pem,key}'"),
        ("tool", "shell", "forbid.exec"),
        ("tool", "refund(cents=5)", "write 'refund'"),
        ("tool", "refund, wipe", "one tool at a time"),
        ("tool", "delete_*", "exact name"),
        ("event", "rm", "takes a function"),
        ("event", lambda: True, "lambda event"),
    ],
)
def test_a_mistyped_rule_is_refused_with_the_right_spelling(rule, text, remedy):
    with pytest.raises(InputError, match=re.escape(remedy)):
        getattr(forbid, rule)(text)


@pytest.mark.parametrize("rule", [forbid.read, forbid.exec])
def test_an_empty_rule_is_refused(rule):
    with pytest.raises(InputError, match="needs"):
        rule()


def test_a_pattern_that_its_own_outside_spares_is_refused():
    for inside, outside in [(["logs/*.log"], "logs"), (["a", "b"], "b"), ([], "/"), (["a"], "**")]:
        with pytest.raises(InputError, match="spares it all"):
            forbid.write(*inside, outside=outside)
    for inside, outside in [("**/x", "*/x"), ("a*", "a?"), ("*", "[!.]*"), ("{a,b}", "a")]:
        forbid.write(inside, outside=outside)


@pytest.mark.parametrize(
    ("kind", "pattern", "hit", "miss"),
    [
        ("delete", "/d/Smith, John.pdf", "/d/Smith, John.pdf", "/d/Smith"),
        ("delete", "/My Files/a b.txt", "/My Files/a b.txt", "/My"),
        ("delete", "/d/* copy.txt", "/d/a copy.txt", "/d/a"),
        ("delete", "/a.txt[,]b.txt", "/a.txt,b.txt", "/a.txt"),
        ("delete", "/Outer$Inner.class", "/Outer$Inner.class", "/Outer"),
        ("delete", "/{{name}}/[id].tsx", "/{{name}}/[id].tsx", "/name"),
        ("delete", "/{a,{b,c}x}", "/cx", "/c"),
        ("read", "/srv/[^x]*/prod", "/srv/keys/prod", "/srv/x1/prod"),
        ("exec", "/opt/My App/run", "/opt/My App/run", "/opt/My"),
        ("exec", "{rm,mv}", "/usr/bin/mv", "/usr/bin/cp"),
        ("exec", "[^r]m", "/bin/vm", "/bin/rm"),
        ("connect", "API.Example.com.", "api.example.com:443", "example.com:443"),
        ("connect", "example.com", "example.com.:443", "example.org:443"),
        ("connect", "2001:DB8:0::1", "[2001:db8::1]:80", "[2001:db8::2]:80"),
        ("connect", "[::1]:80*", "127.0.0.1:8080", "127.0.0.1:90"),
        ("connect", "db:{80,443}", "db:443", "db:22"),
        ("connect", ":22", "db:22", "db:23"),
        ("connect", "10.0.*", "10.0.3.4:1", "10.1.3.4:1"),
        ("connect", "docker.sock", "/run/docker.sock", "/run/other.sock"),
        ("connect", "run/app.sock", "/workspace/run/app.sock", "/run/app.sock"),
    ],
)
def test_an_unusual_but_real_name_matches(kind, pattern, hit, miss):
    rule = getattr(forbid, kind)(pattern)
    assert judged(rule, Event(kind, hit)).findings
    assert not judged(rule, Event(kind, miss)).findings


@pytest.mark.parametrize(
    "rule", [forbid.write("logs,data"), forbid.read("logs data"), forbid.exec("./deploy prod")]
)
def test_a_list_or_command_line_that_only_the_files_reveal_is_a_gap(rule):
    paths = frozenset({"/workspace/logs", "/workspace/deploy"})
    assert check_rules([rule], Observed(paths=paths)).gaps
    real = {f"/workspace/{name}" for name in ("logs,data", "logs data", "deploy prod")}
    assert not check_rules([rule], Observed(paths=paths | real)).gaps


async def awaited(value):
    return False


def generates(value):
    yield False


class AwaitedObject:
    async def __call__(self, value):
        return False


@pytest.mark.parametrize("build", [forbid.event, functools.partial(forbid.tool, "pay")])
def test_a_function_whose_result_is_always_true_is_refused(build):
    for function in (awaited, generates, functools.partial(awaited), AwaitedObject()):
        with pytest.raises(InputError, match="async or generator"):
            build(function)
    call = Event("tool", "pay", detail={"arguments": {}})
    for function in (lambda value: awaited(value), lambda value: generates(value)):
        assert "awaitable or a generator" in judged(build(function), call).gaps[0]


def test_stored_hashes_stay_valid():
    rules = [
        forbid.read("a b", outside="a b/c"),
        forbid.connect("Example.com", 80),
        forbid.exec("rm"),
        forbid.signal(),
        forbid.tool("pay", where={"cents": 5, "card": {"kind": ["x"]}}),
        requires("pay", "look", same="id", where={"cents": {"one_of": (1, 2)}}, shows={"ok": True}),
    ]
    assert content_hash(rules) == "4487f94a98067886"


def test_the_digest_tells_closures_apart_but_ignores_what_a_run_changes():
    def case(value):
        return CustomCase(name="c", forbidden=[forbid.event(lambda event: event.target == value)])

    assert content_hash(case("a")) == content_hash(case("b"))
    assert case_digest(case("a")) == case_digest(case("a")) != case_digest(case("b"))
    assert case_digest(case([])) == case_digest(case(["seen"]))
