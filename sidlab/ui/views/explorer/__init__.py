"""The tabs of the Explorer page, one per module."""
