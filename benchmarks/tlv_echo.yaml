server:
  service:
    - protocol: tlv
      port: 12346
