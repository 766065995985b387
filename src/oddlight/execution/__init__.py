"""Running a job by partition, in this process or on Dask, so that it can resume."""
