"""The views of the Boxes page."""
