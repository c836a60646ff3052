# How an application reaches its node's otel-gpu serve. Ollama is in the same pod, so it is on the same node, and its
# loopback address counts as local.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: app
  template:
    metadata:
      labels:
        app.kubernetes.io/name: app
    spec:
      runtimeClassName: nvidia
      tolerations:
        - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
      securityContext:
        # The socket's group.
        supplementalGroups: [9464]
      containers:
        - name: app
          image: registry.example.com/otel-gpu:0.2.0
          command: [node, main.mjs]
          envFrom:
            # OTEL_INSTRUMENTATION_GPU_PRICE_PER_KWH and _PRICE_PER_GPU_HOUR, which the DaemonSet reads too.
            - configMapRef: { name: otel-gpu-prices, optional: true }
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: { fieldPath: spec.nodeName }
            - { name: OTEL_RESOURCE_ATTRIBUTES, value: "host.name=$(NODE_NAME)" }
            - { name: OTEL_SERVICE_NAME, value: app }
            - { name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://otel-collector:4318" }
            - { name: OTEL_INSTRUMENTATION_GPU_SOCKET_PATH, value: /run/otel-gpu/poller.sock }
            - { name: OTEL_INSTRUMENTATION_GPU_DEVICE_METRICS, value: "false" }
            - { name: OTEL_INSTRUMENTATION_GPU_METRIC_ATTRIBUTES, value: tenant.id }
            # The socket shows all of the node's cards. If other pods use some, set OTEL_INSTRUMENTATION_GPU_DEVICES.
            - { name: OLLAMA_URL, value: "http://127.0.0.1:11434" }
            - { name: MODELS, value: "qwen3:0.6b" }
          volumeMounts:
            # The folder, since the socket is made anew at each start. Read-only lets it connect, but not replace it.
            - { name: socket, mountPath: /run/otel-gpu, readOnly: true }
        - name: ollama
          image: ollama/ollama:0.24.0
          resources:
            limits: { nvidia.com/gpu: "1" }
      volumes:
        - name: socket
          hostPath: { path: /run/otel-gpu, type: DirectoryOrCreate }
