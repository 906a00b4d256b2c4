"""The SQLite archive of stations, observations, regional means and model runs."""
