server:
  service:
    - name: chat
      protocol: tlv
      port: 12347
      max_packet_size: 4096
      send_queue_capacity: 262144
      heartbeat_interval: 10000
      idle_time: 30000
