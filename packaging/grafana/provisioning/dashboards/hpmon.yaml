# For /etc/grafana/provisioning/dashboards. The path is where you copied the dashboards.
apiVersion: 1
providers:
  - name: hpmon
    type: file
    folder: hpmon
    options:
      path: /var/lib/grafana/dashboards/hpmon
