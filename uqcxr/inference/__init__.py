"""From a film to its answer."""
