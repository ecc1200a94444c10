"""Wording, ranking and colours, for pages, terminal and exports alike."""
