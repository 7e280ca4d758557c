def answering(**answers):
    """A judge with these answers, by question. To any other it says "cannot_tell"."""
    return lambda q, transcript: {"answer": answers.get(q.name, "cannot_tell"), "reason": "read"}
