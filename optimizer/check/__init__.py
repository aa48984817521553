"""Lint skills, maps and query sets, with no model."""
