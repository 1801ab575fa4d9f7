"""Taking in samples, and keeping them by window."""
