"""Talk to APIs and agent programs, with the one retry layer."""
