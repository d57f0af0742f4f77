# Scrapes one node as an admin user with the tag "monitoring".
rule_files: [alerts.yaml]

scrape_configs:
  - job_name: mqgate
    scrape_interval: 15s
    basic_auth:
      username: prometheus
      password_file: /etc/prometheus/mqgate-password
    static_configs:
      - targets: ["127.0.0.1:8181"]
