"""Evaluate what an agent does after reading the instructions."""
