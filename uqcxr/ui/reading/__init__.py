"""The worklist, reading and summary pages."""
