"""Many requests under one budget, on local workers or a Dask cluster."""
