# Each connection and its handlers stay on one thread.
global:
  threadmodel:
    default:
      - instance_name: main
        io_handle_type: merge
        io_thread_num: 2
server:
  app: test
  server: helloworld
  service:
    - name: trpc.test.helloworld.Greeter
      protocol: trpc
      ip: 127.0.0.1
      port: 12345
