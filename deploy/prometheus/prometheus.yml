# As docker-compose.yml uses it. Paths start from this file's folder. See docs/operations.md.

global:
  # Not a round number: in step with the line, every scrape would see the ring at the same moment.
  scrape_interval: 7s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # Each station has its own token, so each needs a job. The alerts expect this prefix in its name.
  - job_name: linescan-aoi
    authorization:
      credentials_file: station/token  # Read at every scrape, so the station may start later.
    static_configs:
      - targets: ["station:8470"]
