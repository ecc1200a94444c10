"""The members: their definition, storage and execution."""
