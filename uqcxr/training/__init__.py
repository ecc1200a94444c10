"""Training members and fitting a bundle."""
