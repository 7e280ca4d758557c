import contextlib
import gzip
import socket
import threading

import pytest

from pytest_agentsafety.network import http, sse


@contextlib.contextmanager
def served(handler, **limits):
    client, server = socket.socketpair()
    client.settimeout(30)

    def serve():
        with server:
            http.serve(server, handler, **limits)

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    with client:
        yield client
    thread.join(30)
    assert not thread.is_alive()


def post(body, *headers):
    lines = ["POST /a?b=1 HTTP/1.1", "host: h", f"content-length: {len(body)}", *headers]
    return "\r\n".join([*lines, "", ""]).encode() + body


def exchange(data, handler=lambda request: http.Response(200, b"<%s>" % request.body)):
    with served(handler, max_body=100) as client:
        client.sendall(data)
        client.shutdown(socket.SHUT_WR)
        return b"".join(iter(lambda: client.recv(1000), b""))


def test_one_connection_carries_plain_chunked_and_compressed_requests():
    chunked = b"POST / HTTP/1.1\r\nhost: h\r\ntransfer-encoding: chunked\r\n\r\n1\r\nb\r\n0\r\n\r\n"
    answers = exchange(post(b"a") + chunked + post(gzip.compress(b"c"), "content-encoding: gzip"))
    assert answers.index(b"<a>") < answers.index(b"<b>") < answers.index(b"<c>")


@pytest.mark.parametrize(
    ("data", "status"),
    [
        (b"nonsense\r\n\r\n", 400),
        (post(b"x" * 101), 413),
        (post(gzip.compress(b"x" * 9999), "content-encoding: gzip"), 413),
        (post(b"x", "content-encoding: gzip"), 400),
        (post(b"x", "content-encoding: zstd"), 415),
    ],
)
def test_a_bad_request_never_reaches_the_handler(data, status):
    assert exchange(data).startswith(b"HTTP/1.1 %d" % status)


def test_a_body_that_breaks_off_has_no_last_chunk():
    def body():
        yield b"half"
        raise http.Disconnect

    assert exchange(post(b""), lambda _: http.Response(200, body())).endswith(b"half\r\n")


def test_a_wait_ends_when_the_client_goes():
    waited = []

    def handler(request):
        request.wait(0)
        waited.append("short")
        reached.set()
        request.wait(600)
        waited.append("long")

    reached = threading.Event()
    with served(handler) as client:
        client.sendall(post(b""))
        assert reached.wait(30)
    assert waited == ["short"]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_events_are_the_same_however_the_stream_is_cut(newline):
    text = "\ufeffevent: a\ndata: é\ndata:2\n\n: hello\n\ndata: last"
    stream = text.replace("\n", newline).encode()
    for chunks in ([stream], [bytes([byte]) for byte in stream]):
        events = list(sse.events(chunks))
        assert [(e.name, e.data) for e in events] == [("a", "é\n2"), ("", ""), ("", "last")]
        assert b"".join(event.raw for event in events) == stream
