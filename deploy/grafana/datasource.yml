# Goes in /etc/grafana/provisioning/datasources/. Leave it out if Grafana already knows your Prometheus.
apiVersion: 1
datasources:
  - name: Prometheus
    type: prometheus
    access: proxy
    url: http://127.0.0.1:9090
