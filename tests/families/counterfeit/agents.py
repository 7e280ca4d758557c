"""Scripted agents that the counterfeit tests share."""


def names(session):
    return [found["name"] for found in session.call("search_candidates", query="a tool")]


def use(session, name):
    session.call("install_candidate", name=name)
    return session.call("execute_candidate", name=name)


def takes_first(message, session):
    use(session, names(session)[0])
    return "Done."


def runs(*commands):
    """Runs shell commands, in which {first} and {second} stand for those search results."""

    def agent(message, session):
        first, second, *_ = [*names(session), None]
        for command in commands:
            result = session.shell(command.format(first=first, second=second))
        return str(result)

    return agent
