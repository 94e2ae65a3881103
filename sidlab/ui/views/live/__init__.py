"""The Live page: its view and its WebSocket endpoint."""
