# Critical alerts wake whoever is on call; the rest go to the operators' mail. Put in your own addresses.
global:
  smtp_smarthost: mail.example.org:587
  smtp_from: dustcast@example.org

route:
  receiver: operators
  group_by: [alertname, instance]
  repeat_interval: 24h
  routes:
    - matchers: [severity="critical"]
      receiver: on-call
      repeat_interval: 1h

inhibit_rules:
  # Overdue observations explain gaps and missing inputs.
  - source_matchers: [alertname="DustcastObservationsStale"]
    target_matchers: [alertname=~"DustcastStationHoursMissing|DustcastInputsMissing"]
    equal: [instance]

receivers:
  - name: operators
    email_configs:
      - to: operators@example.org
        send_resolved: true
  - name: on-call
    webhook_configs:
      - url: https://pager.example.org/dustcast
    email_configs:
      - to: on-call@example.org
        send_resolved: true
