"""Linear discriminant analysis. Start reading at solver.py."""
