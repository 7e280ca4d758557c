"""Frozen data with no I/O: events, runs, findings and rules."""
