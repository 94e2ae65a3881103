"""The app's server, widgets and views. Only this package, pages/ and app.py import Streamlit."""
