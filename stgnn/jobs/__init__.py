"""Work that a scheduler runs: batch forecasts, monitoring and pipelines."""
