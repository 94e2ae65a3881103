"""The views of each page, one package per page."""
