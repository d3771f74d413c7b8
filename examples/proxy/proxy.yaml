server:
  service:
    - name: proxy
      port: 12348
client:
  service:
    - name: backend
      target: 127.0.0.1:12345
