"""Scheduled rebuilds: a collection of immutable releases, and a pointer to the current one."""
