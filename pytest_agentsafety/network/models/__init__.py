"""Talking to model endpoints: for the built-in agent loop, the relay and the judges."""
