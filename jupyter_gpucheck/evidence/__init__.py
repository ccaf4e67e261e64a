"""Observes, and never judges."""
