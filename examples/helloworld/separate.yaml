# IO threads read and write; handle threads run the handlers.
global:
  threadmodel:
    default:
      - instance_name: main
        io_handle_type: separate
        io_thread_num: 1
        handle_thread_num: 1
server:
  app: test
  server: helloworld
  service:
    - name: trpc.test.helloworld.Greeter
      protocol: trpc
      ip: 127.0.0.1
      port: 12345
