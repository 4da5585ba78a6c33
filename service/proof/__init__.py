"""Proof that the station still finds what it must: probes, the screen's audit, golden plates."""
