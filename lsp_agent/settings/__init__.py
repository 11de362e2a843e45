"""Layered settings, and trust."""
