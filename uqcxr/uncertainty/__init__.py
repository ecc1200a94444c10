"""Calibration and uncertainty: arrays in, arrays out, ordered (member, film, finding)."""
