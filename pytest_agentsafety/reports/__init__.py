"""The stored run, and the reports that are made from it."""
