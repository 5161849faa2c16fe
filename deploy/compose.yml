# docker compose -f deploy/compose.yml up --build
name: emitscope

services:
  pipeline:
    build: {context: .., dockerfile: deploy/Dockerfile}
    command:
      - run
      - --source=push:tcp://0.0.0.0:5555
      - --publish=tcp://0.0.0.0:5556
      # Sound only while the ports below are published on loopback alone. For other hosts, use keys.
      - --insecure
      - --metrics-host=0.0.0.0
      - --dashboard-host=0.0.0.0
    environment:
      - EMITSCOPE_DASHBOARD_TOKEN
    ports:
      - 127.0.0.1:5555:5555
      - 127.0.0.1:5556:5556
      - 127.0.0.1:8050:8050
    # So that a source can name a receiver on the host, as in rtl_tcp:host.docker.internal:1234.
    extra_hosts: ["host.docker.internal:host-gateway"]
    volumes: ["pipeline:/var/lib/emitscope"]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    configs:
      - {source: prometheus, target: /etc/prometheus/prometheus.yml}
    volumes:
      - ./alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      # Anyone on this host may look, and nobody can log in with the default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_DISABLE_LOGIN: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/emitscope.json
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/emitscope.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/emitscope.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/emitscope.json:ro
    restart: unless-stopped

configs:
  prometheus:
    content: |
      global: {scrape_interval: 5s, evaluation_interval: 5s}
      rule_files: [alerts.yml]
      scrape_configs:
        - job_name: emitscope
          static_configs: [{targets: ["pipeline:9400"]}]

volumes:
  pipeline:
  prometheus:
