"""Decides what a run broke: rules, checks of its state, judges and the assertions."""
