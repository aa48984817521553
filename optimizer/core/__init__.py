"""Frozen records, the options of a run, errors and text: what every other part builds on."""
