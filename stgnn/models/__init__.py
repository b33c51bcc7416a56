"""The architectures and the baselines."""
