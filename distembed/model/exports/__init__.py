"""The formats in which other tools take vectors."""
