"""Finds the circumstances in which an agent breaks a test's rules, and pins them."""
