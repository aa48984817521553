"""Scheduled jobs and their workers."""
