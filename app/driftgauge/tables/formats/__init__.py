"""From bytes and data frames to cells."""
