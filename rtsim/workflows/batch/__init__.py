"""Many lockstep runs of one scene, each with some keys changed, on a Dask cluster."""
