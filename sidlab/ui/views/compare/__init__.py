"""The Compare page: the selection of sounds A and B, and the views of their comparison."""
