# One otel-gpu serve and one relay on each GPU node. Set the image and the Collector's address. The namespace must
# allow hostPath and hostPID.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: otel-gpu
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: otel-gpu
  template:
    metadata:
      labels:
        app.kubernetes.io/name: otel-gpu
    spec:
      # NVIDIA's GPU Operator provides this class and this label. It flips the label to clear the node for a driver
      # upgrade or a new MIG layout, which serve would block by keeping NVML open. Before Operator 26.7, select on
      # nvidia.com/gpu.deploy.dcgm-exporter.
      runtimeClassName: nvidia
      nodeSelector:
        nvidia.com/gpu.deploy.client: "true"
      tolerations:
        - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
      # For the names, containers and pods of the processes on a GPU. Without it they have only pids.
      hostPID: true
      automountServiceAccountToken: false
      securityContext:
        # The kubelet makes the socket's folder for root. Applications get in through the group.
        runAsUser: 0
        runAsGroup: 9464
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: otel-gpu
          # Built from deploy/Dockerfile.
          image: registry.example.com/otel-gpu:0.2.0
          command: [otel-gpu, serve, --host, 0.0.0.0, --socket, /run/otel-gpu/poller.sock]
          envFrom:
            # The same prices as the applications have, for gpu.cost.unattributed.
            - configMapRef: { name: otel-gpu-prices, optional: true }
          env:
            # Shows every card to NVML. A request for nvidia.com/gpu would take one away from the workloads.
            - { name: NVIDIA_VISIBLE_DEVICES, value: all }
            - { name: NVIDIA_DRIVER_CAPABILITIES, value: utility }
            # For MIG, add this and SYS_ADMIN below together: the variable alone stops the container from starting.
            # - { name: NVIDIA_MIG_MONITOR_DEVICES, value: all }
            - name: NODE_NAME
              valueFrom:
                fieldRef: { fieldPath: spec.nodeName }
            - { name: OTEL_RESOURCE_ATTRIBUTES, value: "host.name=$(NODE_NAME),k8s.node.name=$(NODE_NAME)" }
            - { name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://otel-collector:4318" }
            - { name: OTEL_METRIC_EXPORT_INTERVAL, value: "10000" }
          ports:
            - { name: http, containerPort: 9464 }
          # Not a liveness probe: serve replaces its own poller, and must stay up to report a broken driver.
          readinessProbe:
            httpGet: { path: /healthz, port: http }
          resources:
            requests: { cpu: 50m, memory: 192Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # add: [SYS_ADMIN]
          volumeMounts:
            - { name: socket, mountPath: /run/otel-gpu }
        # Model servers reach it through relay.yaml. Remove it if only Node.js applications use these GPUs.
        - name: relay
          image: registry.example.com/otel-gpu:0.2.0
          command: [otel-gpu, relay, --host, 0.0.0.0, --to, "http://otel-collector:4318"]
          envFrom:
            - configMapRef: { name: otel-gpu-prices, optional: true }
          env:
            # Its readings come from serve, which already reports the cards.
            - { name: OTEL_INSTRUMENTATION_GPU_SOCKET_PATH, value: /run/otel-gpu/poller.sock }
            - { name: OTEL_INSTRUMENTATION_GPU_DEVICE_METRICS, value: "false" }
            - name: NODE_NAME
              valueFrom:
                fieldRef: { fieldPath: spec.nodeName }
            - { name: OTEL_RESOURCE_ATTRIBUTES, value: "host.name=$(NODE_NAME),k8s.node.name=$(NODE_NAME)" }
            - { name: OTEL_METRIC_EXPORT_INTERVAL, value: "10000" }
          # No probe: it refuses data by itself while the Collector is down, and a restart would lose what it holds.
          ports:
            - { name: otlp-grpc, containerPort: 4317 }
            - { name: otlp-http, containerPort: 4318 }
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: socket, mountPath: /run/otel-gpu }
      volumes:
        - name: socket
          hostPath: { path: /run/otel-gpu, type: DirectoryOrCreate }
