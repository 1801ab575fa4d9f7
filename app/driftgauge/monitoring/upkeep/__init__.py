"""Work that falls due with time, and erasing."""
