"""Principal component analysis. Start reading at solver.py."""
