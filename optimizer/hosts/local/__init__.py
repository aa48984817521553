"""The free proxy for an agent."""
