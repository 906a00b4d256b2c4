"""From the outside world to a clean archive. Learns nothing."""
