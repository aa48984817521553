"""Write new queries with a model."""
