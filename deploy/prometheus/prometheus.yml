# Scrapes daemons that have TLS and tokens. Relative paths start at this file's folder.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # The alert HeadraceDown looks for this name.
  - job_name: headrace
    scheme: https
    authorization:
      # The secret of a token with the role reader.
      credentials_file: headrace.token
    tls_config:
      ca_file: ca.pem
      # For daemons with --tls_client_ca:
      # cert_file: client.pem
      # key_file: client.key
    static_configs:
      - targets: ["localhost:7412"]
