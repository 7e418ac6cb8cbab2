"""Times gramian beside its peers: ``python -m bench --help``; docs/benchmarks.md has the method."""
