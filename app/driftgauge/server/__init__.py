"""The server: the API and the dashboard side by side, what they share, and the scheduler."""
