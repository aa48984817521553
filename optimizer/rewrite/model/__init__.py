"""The rewriter that asks a language model."""
