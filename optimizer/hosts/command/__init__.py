"""The user's own program as a host or a model."""
