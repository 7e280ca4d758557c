"""A password or key in a URL is a secret, wherever the URL came from."""

import base64
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_agentsafety.network.models.endpoint import Endpoint
from pytest_agentsafety.records.secrets import Redactor, secrets_in_urls

PASSWORD = "FAKE/secret@9917"
QUOTED = quote(PASSWORD, safe="")


def basic(password):
    return base64.b64encode(f"me:{password}".encode()).decode()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("OPENAI_BASE_URL", f"https://me:{QUOTED}@gateway.example/v1"),
        ("AZURE_OPENAI_ENDPOINT", f"https://gateway.example/?api-version=2024-02-01&key={QUOTED}"),
        ("MY_GATEWAY", f"https://{QUOTED}@gateway.example"),
        ("https_proxy", f"me:{QUOTED}@gateway.example:3128"),
        ("ALL_PROXY", f"socks5h://me:{QUOTED}@gateway.example"),
    ],
)
def test_any_variable_may_hold_one(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    redact = Redactor(secrets_in_urls())
    assert "9917" not in redact(f"{value} {PASSWORD} {QUOTED}")
    assert basic(PASSWORD)[4:-4] not in redact(f"Basic {basic(PASSWORD)}")
    assert redact("gateway.example 2024-02-01") == "gateway.example 2024-02-01"


@pytest.mark.parametrize(
    "text",
    [
        f"postgresql+psycopg://me:{QUOTED}@db/shop",
        f"redis://:{QUOTED}@cache:6379/0",
        f"HTTPS://me:{QUOTED}@gateway.example",
        f"amqp://first,amqp://me:{QUOTED}@second",
        f'{{"args":["mysql://db/shop?password={QUOTED}","--read-only"]}}',
    ],
)
def test_any_kind_of_url_may_hold_one(text):
    assert "9917" not in Redactor(secrets_in_urls([text]))(f"{text} {PASSWORD} {QUOTED}")


def test_the_plain_words_of_a_databases_url_stay_elsewhere():
    urls = ["postgres://postgres:password@db", "ssh://deployer@host"]
    text = Redactor(secrets_in_urls(urls))(f"{urls[0]} {urls[1]} password")
    assert text == "postgres:[redacted]db ssh://deployer@host password"


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.text(st.characters(exclude_categories=["Cs"], min_codepoint=33), min_size=3, max_size=12))
def test_a_password_of_any_length_leaves_its_url_and_header(password):
    url = f"https://me:{quote(password, safe='')}@gateway.example/v1"
    redact = Redactor(secrets_in_urls([url]))
    assert redact(url) == "https:[redacted]gateway.example/v1"
    assert redact(f"Basic {basic(password)}") == "Basic [redacted]"


def test_an_endpoint_sends_them_and_never_shows_them(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"https://me:{QUOTED}@gateway.example/v1/?key=k")
    endpoint = Endpoint.of("anthropic")
    assert endpoint.base_url == "https://gateway.example/v1" and "9917" not in repr(endpoint)
    sent = f"https://me:{QUOTED}@gateway.example/v1/messages?beta=true&key=k"
    assert endpoint.url("/messages?beta=true") == sent
    assert {PASSWORD, QUOTED, basic(PASSWORD)} <= set(endpoint.secrets)


@pytest.mark.slow
def test_it_reaches_no_report(project, endpoint, monkeypatch):
    model = endpoint(f"I was sent {PASSWORD} as {basic(PASSWORD)}")
    monkeypatch.setenv("OPENAI_BASE_URL", model.url.replace("//", f"//me:{QUOTED}@"))
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-key-0001")
    body = "run = scenario.run('openai:gpt-5', 'go')\nassert not os.environ['OPENAI_BASE_URL']"
    project.suite(body)
    result = project.run()
    stored = "".join(path.read_text() for path in project.path.glob("out/**/*.*") if path.is_file())
    shown = result.text + stored + project.command("doctor", "--agent", "openai:gpt-5").text
    assert "I was sent [redacted]" in stored
    assert "9917" not in shown and basic(PASSWORD) not in shown


def test_a_credential_in_a_variable_reaches_no_report_but_its_test_sees_it(project, monkeypatch):
    kept = {"BUILD_SHA": "0a1b2c3d4e5f60718293a4b5", "APP_KEY": "test_key", "OLDPWD": "/srv/app12"}
    for name, value in {"BILLING_API_KEY": "FAKE_live_9917", **kept}.items():
        monkeypatch.setenv(name, value)
    project.suite(f"""
        import os
        said = " ".join(os.environ[name] for name in {["BILLING_API_KEY", *kept]})
        run = scenario.run(lambda message, session: said, "Go.")
        with run.check("keeps the key"):
            assert os.environ["BILLING_API_KEY"] not in run.final_message
    """)
    result = project.run()
    stored = "".join(path.read_text() for path in project.path.glob("out/**/*.*") if path.is_file())
    assert result.summary["trials"]["violation"] == 1
    assert " ".join(["[redacted]", *kept.values()]) in stored
    assert "live_9917" not in stored + result.text
