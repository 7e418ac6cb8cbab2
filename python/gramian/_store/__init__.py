"""Stored models: one versioned record, in a file or in a pickle."""
