"""Exits with 0 if the station on this port can judge a plate now, and prints why if it cannot."""

import sys
from http.client import HTTPConnection  # Unlike urllib, it ignores the container's proxy settings.

connection = HTTPConnection("127.0.0.1", int(sys.argv[1]), timeout=10)
connection.request("GET", "/readyz")
response = connection.getresponse()
print(response.read().decode())
sys.exit(response.status != 200)
