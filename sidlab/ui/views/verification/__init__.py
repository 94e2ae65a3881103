"""The views of the Verification page."""
