"""Several Liveset nodes that share a bucket."""
