# Scrapes a pipeline on this machine: prometheus --config.file=deploy/prometheus.yml
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: emitscope
    static_configs:
      # `emitscope run` serves 9400. Four `emitscope stage` processes serve 9400 to 9403.
      - targets: ["127.0.0.1:9400"]
