# A whole Prometheus config for hpmon. To extend your own, copy rule_files and the job.
# Paths are relative to this file.
global:
  scrape_interval: 30s
  evaluation_interval: 30s

# For nodes that push, which also need --web.enable-remote-write-receiver. Without this, Prometheus
# refuses a backlog that is an hour behind its newest sample of any node. The agents keep one day.
storage:
  tsdb:
    out_of_order_time_window: 2d

rule_files:
  - hpmon.rules.yml
  - hpmon.alerts.yml

scrape_configs:
  - job_name: hpmon
    file_sd_configs:
      - files: [hpmon.nodes.yml]
    relabel_configs:
      # hostname is the target without its port, unless the list of nodes sets it.
      - source_labels: [hostname, __address__]
        regex: ';(.+):\d+'
        target_label: hostname
