"""Computations behind single pages of the app."""
