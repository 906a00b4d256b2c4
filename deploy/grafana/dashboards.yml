# Goes in /etc/grafana/provisioning/dashboards/, with dustcast.json in the folder named here.
apiVersion: 1
providers:
  - name: Dustcast
    type: file
    options:
      path: /var/lib/grafana/dashboards/dustcast
