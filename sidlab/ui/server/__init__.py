"""Server state and HTTP routes. `state.Server` holds all the state. No module here creates a widget."""
