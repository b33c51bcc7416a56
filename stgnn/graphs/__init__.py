"""DGL graphs: builders, the timeline of snapshots, normalisation and propagation."""
