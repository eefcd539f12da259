# For /etc/grafana/provisioning/datasources. Set the URLs, and remove a source that you lack.
apiVersion: 1
datasources:
  - name: hpmon Prometheus
    uid: hpmon-prometheus
    type: prometheus
    access: proxy
    url: http://127.0.0.1:9090
    jsonData:
      timeInterval: 30s # the scrape interval, from which Grafana sizes the windows of rates
  - name: hpmon InfluxDB
    uid: hpmon-influxdb
    type: influxdb
    access: proxy
    url: http://127.0.0.1:8086
    jsonData:
      dbName: hpmon
      timeInterval: 10s # the agent's interval
