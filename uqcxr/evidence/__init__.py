"""What stored outputs and labels say of a model, as tables of figures with intervals."""
