"""The subcommands of `agentsafety`. Each returns the exit code."""
