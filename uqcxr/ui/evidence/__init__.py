"""The parts of the five evidence pages."""
