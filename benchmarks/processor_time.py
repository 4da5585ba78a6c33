"""`aoi`, with the trainer's clock counting only this process's processor time.

Runs that share a machine then still get equal work, whatever else it is doing.
"""

import time

from service.cli import main

if __name__ == "__main__":
    import torch  # noqa: F401  Libraries that bind the real clock do so now.

    time.monotonic = time.process_time
    main()
