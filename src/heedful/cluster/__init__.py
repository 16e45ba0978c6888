"""Work on a Dask cluster. Dask is optional, so it is imported only where it is used."""
