"""The views of the Codebooks page."""
