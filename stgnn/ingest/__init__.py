"""From a user's files to a sensor network."""
