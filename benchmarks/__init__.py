"""Speed and memory of cmsql beside its peers: `python -m benchmarks --help`."""
