"""Learn from the conversations that agents saved: which skills load, and which were missed."""
