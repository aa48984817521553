"""Routers' maps and skill indexes."""
