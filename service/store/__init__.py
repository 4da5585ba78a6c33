"""What a station keeps in its data folder."""
