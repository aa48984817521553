"""`evaluate --gate no-worse`: read, plan and run what a change could affect."""
