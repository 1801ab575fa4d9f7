"""compare() and profile(), of a table or of rows that come in batches."""
