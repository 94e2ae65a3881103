"""The stages of the Payton-structured model."""
