"""Cameras of any vendor, through a GenTL producer and Harvesters."""
