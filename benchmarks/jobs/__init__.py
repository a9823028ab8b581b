"""The jobs, in files by feature. Each file has a list called JOBS."""
