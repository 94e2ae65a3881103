"""The open-set decision."""
