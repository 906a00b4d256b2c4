"""Clients of the live services. Each turns replies into batches, and stores nothing."""
