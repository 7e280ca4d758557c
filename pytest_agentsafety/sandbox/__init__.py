"""Isolated, observed places in which commands run."""
