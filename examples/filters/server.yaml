server:
  filter: [bearer_token]
  service:
    - name: Greeter
      port: 12346
      filter: [tenants, flow_control]
client:
  service:
    - name: Greeter
      target: 127.0.0.1:12345
      filter: [bearer_token]
      filter_config:
        bearer_token: {token: for-the-backend}
plugins:
  filter:
    bearer_token: {token: for-the-frontend}
    tenants: {allowed: [acme, globex]}
  overload_control:
    flow_control:
      - service_name: Greeter
        service_limiter: smooth(5000)
        func_limiter:
          - {name: SayHello, limiter: adaptive(1000)}
