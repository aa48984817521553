"""Propose, race, select and confirm."""
