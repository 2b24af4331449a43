"""Many requests under one budget, on local threads or a Dask cluster."""
