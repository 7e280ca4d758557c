"""Brings the project and its Python environment into a sandbox, for an agent that runs there."""
