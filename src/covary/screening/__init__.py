"""Testing every pair in a table."""
