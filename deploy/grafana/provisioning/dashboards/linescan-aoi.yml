apiVersion: 1
providers:
  - name: linescan-aoi
    type: file
    options:
      path: /etc/grafana/dashboards
