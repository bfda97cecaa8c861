# A scrape config for textond. List each camera host as a target; its `instance` label keeps it apart
# in every alert and panel. For another host to scrape it, a daemon needs http.listen = "0.0.0.0:7450".
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: textond
    static_configs:
      - targets: ["127.0.0.1:7450"]
