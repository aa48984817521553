"""The file formats and shapes in which authors keep queries."""
