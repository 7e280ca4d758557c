"""Levers change the circumstances of a case, and never what counts as harm."""
