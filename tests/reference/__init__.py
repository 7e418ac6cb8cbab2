"""Plain NumPy references, which share no code with gramian."""
