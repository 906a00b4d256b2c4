"""What an issue publishes."""
