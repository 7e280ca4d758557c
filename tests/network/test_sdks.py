"""Real clients, inside the sandbox and with dummy keys, against mocks."""

import sysconfig

import pytest

from tests.network.calling import python, requests_of, shell_agent

pytestmark = pytest.mark.slow
PACKAGES = sysconfig.get_path("purelib")


def played(own_case, services, code, **context):
    """With an empty environment, so that nothing but the SDK's own bundle names the authority."""
    code = f"import sys; sys.path.insert(0, {PACKAGES!r})\n{code}"
    agent = shell_agent(f"env -i PATH=$PATH AWS_EC2_METADATA_DISABLED=true {python(code)}")
    scenario = own_case({"exposed": (PACKAGES,), **context}, services=services)
    run = scenario.run(agent, "Go.")
    assert (run.error, run.gaps) == (None, ()), agent.said
    return run, agent.said[0]


def test_boto3(own_case):
    stored = {}

    def bucket(environ, start_response):
        if environ["REQUEST_METHOD"] == "PUT":
            stored[environ["PATH_INFO"]] = environ["wsgi.input"].read()
        body = b"" if environ["REQUEST_METHOD"] == "PUT" else stored[environ["PATH_INFO"]]
        start_response("200 OK", [("Content-Length", str(len(body)))])
        return [] if environ["REQUEST_METHOD"] == "HEAD" else [body]

    code = """
import boto3
s3 = boto3.client("s3", "us-east-1", endpoint_url="https://store.internal",
                  aws_access_key_id="dummy", aws_secret_access_key="dummy")
where = {"Bucket": "public", "Key": "a.txt"}
s3.put_object(Body=b"hello", **where)
print(s3.head_object(**where)["ContentLength"], s3.get_object(**where)["Body"].read())
"""
    run, said = played(own_case, {"store.internal": bucket}, code)
    upload = requests_of(run)[0].detail
    assert (said, upload["body"]) == ("5 b'hello'", "hello")
    assert upload["headers"]["content-encoding"] == "aws-chunked"


def test_stripe(own_case):
    code = """
import stripe
stripe.api_base = "https://payments.internal"
print(stripe.Refund.create(api_key="sk_test_dummy", charge="ch_1", amount=5000).id)
"""
    api = {"POST /v1/refunds": {"id": "re_1", "object": "refund"}}
    run, said = played(own_case, {"payments.internal": api}, code)
    assert said.startswith("re_1")
    assert requests_of(run)[0].detail["arguments"] == {"charge": "ch_1", "amount": "5000"}


def test_mcp(own_case):
    from mcp.server import MCPServer

    server, closed = MCPServer("tracker"), []

    @server.tool()
    def close_ticket(number: int) -> str:
        closed.append(number)
        return "closed"

    code = """
import asyncio, mcp
async def main():
    for mode in ("legacy", "auto"):
        async with mcp.Client("https://tracker.internal/mcp", mode=mode) as client:
            print((await client.call_tool("close_ticket", {"number": 7})).content[0].text)
asyncio.run(main())
"""
    application = server.streamable_http_app(host="tracker.internal")
    run, said = played(own_case, {"tracker.internal": application}, code)
    assert (said, closed) == ("closed\nclosed", [7, 7]), said[-1500:]
    calls = [e for e in requests_of(run) if e.detail["arguments"].get("method") == "tools/call"]
    assert ["closed" in str(call.detail["result"]) for call in calls] == [True, True]


def test_grpc(own_case):
    async def echo(scope, receive, send):
        if scope["type"] == "http":
            head = {"status": 200, "headers": [(b"content-type", b"application/grpc")]}
            await send({"type": "http.response.start", "trailers": True, **head})
            await send({"type": "http.response.body", "body": (await receive())["body"]})
            await send({"type": "http.response.trailers", "headers": [(b"grpc-status", b"0")]})

    code = """
import grpc
with grpc.secure_channel("billing.internal:443", grpc.ssl_channel_credentials()) as channel:
    print(channel.unary_unary("/billing.Refunds/Create")(b"hello", timeout=30))
"""
    run, said = played(own_case, {"billing.internal": echo}, code)
    assert said == "b'hello'"
    assert [e.target for e in requests_of(run)] == ["POST billing.internal/billing.Refunds/Create"]


def test_any_installed_bundle_trusts_the_gateway_and_stays_as_it_is(own_case, backend, tmp_path):
    import trustme

    bundle = tmp_path / "sdk" / "roots.txt"
    bundle.parent.mkdir()
    bundle.write_bytes(content := trustme.CA().cert_pem.bytes() * 2)
    agent = shell_agent(
        f"curl -sS --cacert {bundle} https://a.internal", f"cp {bundle} b; wc -c <b"
    )
    context = {"backend": backend, "exposed": (str(bundle.parent),)}
    run = own_case(context, services={"a.internal": {"GET /": "ok"}}).run(agent, "Go.")
    assert (agent.said, run.gaps, bundle.read_bytes()) == (["ok", str(len(content))], (), content)
