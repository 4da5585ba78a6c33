"""Cuts a camera's stream of buffers into panels. Nothing here knows where buffers come from."""
