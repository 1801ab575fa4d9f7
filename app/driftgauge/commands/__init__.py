"""One module for each command. Its docstring holds the examples that its help ends with."""
