global:
  threadmodel:
    newest_first:
      - workers: 2
        long_queue: 64
server:
  service:
    - name: trpc.test.helloworld.Greeter
      port: ${PORT:-12345}
