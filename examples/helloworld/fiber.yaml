# Any idle worker polls, runs handlers, and takes over from a worker that is held up.
global:
  threadmodel:
    fiber:
      - instance_name: main
        concurrency_hint: 2
server:
  app: test
  server: helloworld
  service:
    - name: trpc.test.helloworld.Greeter
      protocol: trpc
      ip: 127.0.0.1
      port: 12345
