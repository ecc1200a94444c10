"""Fitting a bundle on labelled films."""
