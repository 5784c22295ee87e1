"""One file for each format in which other tools take vectors."""
