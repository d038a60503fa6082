# For compose.yaml. Add an `alerting` section to send the alerts somewhere that does not depend on this bot.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  - job_name: moonbus
    dns_sd_configs:
      - names: [gateway, worker]  # each name resolves to all of a service's containers
        type: A
        port: 9464
