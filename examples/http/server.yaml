server:
  service:
    - name: shop
      protocol: auto
      port: 8080
