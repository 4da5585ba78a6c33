"""Long runs that measure accuracy, speed and memory. None is part of CI."""
