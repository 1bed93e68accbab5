"""Summaries and HTML pages."""
