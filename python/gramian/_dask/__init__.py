"""The same passes over Dask arrays and DataFrames, block by block."""
