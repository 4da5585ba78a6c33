# A station, Prometheus and Grafana. See docs/operations.md.
#   docker compose up -d                  on the CPU
#   docker compose --profile gpu up -d    on an NVIDIA GPU

name: linescan-aoi

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local  # Rotated, so that logs cannot fill the disk.

x-station: &station
  <<: *confined
  init: true
  read_only: true
  tmpfs: [/tmp]
  stop_grace_period: 40s
  ports: ["127.0.0.1:8470:8470"]
  volumes:
    - ${AOI_CONFIG_DIR:-./deploy/docker}:/etc/linescan-aoi:ro
    - data:/var/lib/linescan-aoi
    - cache:/var/cache/linescan-aoi

services:
  station:
    <<: *station
    profiles: ["", cpu]  # "" is the profile when none is named.
    build: {context: ., target: cpu}

  station-gpu:
    <<: *station
    profiles: [gpu]
    build: {context: ., target: gpu}
    networks:
      default:
        aliases: [station]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    # The station's user, who alone can read the token, and the group that owns /prometheus.
    user: "10001:65534"
    read_only: true
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
      - --storage.tsdb.retention.size=5GB
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - data:/etc/prometheus/station:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:12.3.1
    ports: ["127.0.0.1:3000:3000"]
    environment:
      # There is no account, and so no password. This machine's users can look, and change nothing.
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_SERVER_ENFORCE_DOMAIN: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/throughput.json
      # Left as they are, all of these reach out to the internet.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PLUGIN_ADMIN_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
      GF_SNAPSHOTS_EXTERNAL_ENABLED: "false"
    volumes:
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro

volumes:
  data:
  cache:
  prometheus:
