"""Keep records in SQLite or Postgres."""
