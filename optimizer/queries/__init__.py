"""Read and split labelled queries."""
