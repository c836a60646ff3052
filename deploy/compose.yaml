# docker compose up                      the backends, for your own application
# docker compose --profile simulate up   with an example application on a simulated GPU
# docker compose --profile gpu up        with this host's GPUs, and the relay on ports 14317 and 14318
# docker compose --profile ollama up     with those, Ollama, and the example in a container that has no GPU
#
# Nothing here asks for credentials, so every port is published on loopback only.
name: otel-gpu

x-package: &package
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  restart: unless-stopped

x-telemetry: &telemetry
  OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318
  OTEL_METRIC_EXPORT_INTERVAL: "10000"
  # Each container has a host name of its own, and the alerts match requests to GPUs by host.
  OTEL_RESOURCE_ATTRIBUTES: host.name=${GPU_HOST:-local},experiment.name=${EXPERIMENT:-baseline}
  # Applications price their calls and serve prices the rest, so the bill adds up only if they agree.
  OTEL_INSTRUMENTATION_GPU_PRICE_PER_KWH: ${PRICE_PER_KWH:-0.25}
  OTEL_INSTRUMENTATION_GPU_PRICE_PER_GPU_HOUR: ${PRICE_PER_GPU_HOUR:-0}

x-example: &example
  OTEL_INSTRUMENTATION_GPU_METRIC_ATTRIBUTES: tenant.id

services:
  collector:
    image: ghcr.io/open-telemetry/opentelemetry-collector-releases/opentelemetry-collector-contrib:0.157.0
    command: [--config=/etc/collector-config.yaml]
    environment:
      LISTEN_HOST: 0.0.0.0
      TRACES_ENDPOINT: tempo:4317
    volumes:
      - ../collector-config.yaml:/etc/collector-config.yaml:ro
    ports:
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318
    depends_on: [tempo]
    restart: unless-stopped

  tempo:
    image: grafana/tempo:2.9.2
    command: [-config.file=/etc/tempo.yaml]
    volumes:
      - ./tempo.yaml:/etc/tempo.yaml:ro
      - tempo:/var/tempo
    restart: unless-stopped

  prometheus:
    image: quay.io/prometheus/prometheus:v3.13.1
    command:
      - --config.file=/etc/prometheus/prometheus.yaml
      - --storage.tsdb.path=/prometheus
      # The default of 15 days is too short for a monthly bill.
      - --storage.tsdb.retention.time=90d
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports:
      - 127.0.0.1:9090:9090
    restart: unless-stopped

  grafana:
    image: grafana/grafana:13.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/overview.json
    volumes:
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports:
      - 127.0.0.1:3000:3000
    depends_on: [prometheus, tempo]
    restart: unless-stopped

  simulated-app:
    <<: *package
    profiles: [simulate]
    command: [node, main.mjs]
    environment:
      <<: [*telemetry, *example]
      OTEL_SERVICE_NAME: simulated-app
      OTEL_INSTRUMENTATION_GPU_SIMULATE: "true"
      MODELS: small,large
    depends_on: [collector]

  otel-gpu:
    <<: *package
    profiles: [gpu, ollama]
    command: [otel-gpu, serve, --host, 0.0.0.0, --socket, /run/otel-gpu/poller.sock]
    environment: *telemetry
    volumes:
      - socket:/run/otel-gpu
    ports:
      - 127.0.0.1:9464:9464
    deploy:
      resources:
        reservations:
          devices:
            # `utility` brings NVML into the container, without CUDA.
            - { driver: nvidia, count: all, capabilities: [gpu, utility] }
    depends_on: [collector]

  # For spans from vLLM and other programs that the library is not in.
  relay:
    <<: *package
    profiles: [gpu]
    command: [otel-gpu, relay, --host, 0.0.0.0]
    environment:
      <<: [*telemetry, *example]
      OTEL_INSTRUMENTATION_GPU_SOCKET_PATH: /run/otel-gpu/poller.sock
      OTEL_INSTRUMENTATION_GPU_DEVICE_METRICS: "false"
      # A sender's localhost is otherwise not the relay's, which is in a container.
      OTEL_INSTRUMENTATION_GPU_SERVERS: '[{"address":"localhost"}]'
    volumes:
      - socket:/run/otel-gpu
    ports:
      - 127.0.0.1:14317:4317
      - 127.0.0.1:14318:4318
    depends_on: [collector, otel-gpu]

  ollama:
    image: ollama/ollama:0.24.0
    profiles: [ollama]
    volumes:
      - ollama:/root/.ollama
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: all, capabilities: [gpu] }
    restart: unless-stopped

  # No GPU and no driver: its readings come through the socket.
  app:
    <<: *package
    profiles: [ollama]
    command: [node, main.mjs]
    environment:
      <<: [*telemetry, *example]
      OTEL_SERVICE_NAME: app
      OTEL_INSTRUMENTATION_GPU_SOCKET_PATH: /run/otel-gpu/poller.sock
      # Says that this address is on this machine, and how many calls it runs at once.
      OTEL_INSTRUMENTATION_GPU_SERVERS: '[{"address":"ollama:11434","maxConcurrent":1}]'
      # otel-gpu already reports the cards.
      OTEL_INSTRUMENTATION_GPU_DEVICE_METRICS: "false"
      OLLAMA_URL: http://ollama:11434
      MODELS: ${MODELS:-qwen3:0.6b,llama3.2:1b}
    volumes:
      - socket:/run/otel-gpu
    depends_on: [collector, otel-gpu, ollama]

volumes:
  grafana:
  ollama:
  prometheus:
  socket:
  tempo:
