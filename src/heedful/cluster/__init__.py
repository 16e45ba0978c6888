"""Work on a Dask cluster. Only `connection` imports Dask, and only once it is asked to connect."""
