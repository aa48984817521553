"""Decide what loads, with each host's listing rule."""
