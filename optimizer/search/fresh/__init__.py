"""The method that spends runs on freshly drafted queries: grow, hunt, rewrite, select, confirm."""
