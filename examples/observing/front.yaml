server:
  app: shop
  server: front
  admin_port: ${ADMIN_PORT:-12350}
  service:
    - name: front
      port: ${PORT:-12349}
client:
  service:
    - name: backend
      target: ${BACKEND:-127.0.0.1:12345}
      protocol: grpc
plugins:
  metrics:
    prometheus:
      const_labels: {region: eu}
  telemetry:
    opentelemetry:
      addr: ${COLLECTOR:-127.0.0.1:4318}
      sampler: {fraction: 0.01}
