"""Gives a program the stored replies of its model, in place of an endpoint."""
