"""Recognisers, their calibration, and galleries of enrolled speakers."""
