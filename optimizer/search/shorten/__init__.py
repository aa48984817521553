"""Cut descriptions to their limit, and to the budget that they share."""
