"""From a network to model inputs."""
