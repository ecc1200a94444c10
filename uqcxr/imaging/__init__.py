"""Decoding films and preparing them for the members."""
