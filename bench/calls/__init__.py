"""One function per timed call: it takes a data set and returns the cell, with its contenders."""
