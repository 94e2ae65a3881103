"""The views of the Sweeps page."""
