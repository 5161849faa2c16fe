apiVersion: 1
providers:
  - name: Emitscope
    type: file
    options:
      path: /etc/grafana/dashboards
