"""The forecaster's desk: read-only pages and the JSON API."""
