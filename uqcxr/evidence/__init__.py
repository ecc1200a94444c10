"""What stored outputs and labels say of a model, as tables of metrics with intervals."""
