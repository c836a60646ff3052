# Takes each pod to the relay of its own node: vllm serve MODEL --otlp-traces-endpoint otel-gpu-relay:4317
# The relay has no authentication, so limit who reaches it with a NetworkPolicy.
apiVersion: v1
kind: Service
metadata:
  name: otel-gpu-relay
spec:
  selector:
    app.kubernetes.io/name: otel-gpu
  # Another node's relay would give a request that node's energy.
  internalTrafficPolicy: Local
  # The pod is not ready while its driver is broken, and the relay must go on forwarding then.
  publishNotReadyAddresses: true
  ports:
    - { name: otlp-grpc, port: 4317, targetPort: otlp-grpc }
    - { name: otlp-http, port: 4318, targetPort: otlp-http }
