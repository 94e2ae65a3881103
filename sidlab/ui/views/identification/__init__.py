"""The "Who is speaking?" page."""
