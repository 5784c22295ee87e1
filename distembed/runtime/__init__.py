"""Running stages: on threads or a cluster, with progress."""
