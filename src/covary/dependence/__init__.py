"""Tests and measures of dependence between two variables."""
