"""Command-line agents, which run wholly inside the sandbox."""
