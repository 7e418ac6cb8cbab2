"""Accumulate: input checks, and the sources whose passes give means and products."""
