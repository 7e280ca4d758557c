"""Agents, and the session through which they act."""
