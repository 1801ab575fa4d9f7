"""Reading what has been stored."""
