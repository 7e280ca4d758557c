"""Judges read a transcript for the few things that cannot be observed."""
