"""Tables, the adapter that makes them, variable names and errors."""
