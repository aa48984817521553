"""Write candidates."""
