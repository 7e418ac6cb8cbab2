"""The compiled core, its thread count and the process's resource limits."""
