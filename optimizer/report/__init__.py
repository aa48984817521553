"""Terminal, Markdown and HTML views of a result."""
