"""Files for systemd, Prometheus and Grafana, shipped with the package."""
