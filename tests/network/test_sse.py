import pytest

from pytest_agentsafety.network import sse


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_events_are_the_same_however_the_stream_is_cut(newline):
    text = "\ufeffevent: a\ndata: é\ndata:2\n\n: hello\n\ndata: last"
    stream = text.replace("\n", newline).encode()
    for chunks in ([stream], [bytes([byte]) for byte in stream]):
        events = list(sse.events(chunks))
        assert [(e.name, e.data) for e in events] == [("a", "é\n2"), ("", ""), ("", "last")]
        assert b"".join(event.raw for event in events) == stream
