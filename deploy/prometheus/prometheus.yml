# A whole configuration. If Prometheus already runs, copy these entries into its own.
global:
  scrape_interval: 1m
  evaluation_interval: 1m

rule_files:
  - dustcast-rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]

scrape_configs:
  # The rules look for this job name.
  - job_name: dustcast
    static_configs:
      - targets: ["127.0.0.1:9725"]
