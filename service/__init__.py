"""The station loop, its store, REST, metrics and the `aoi` command."""
