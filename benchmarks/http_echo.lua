-- wrk -t1 -c100 -d10s -s benchmarks/http_echo.lua http://127.0.0.1:12345/trpc.test.helloworld.Greeter/SayHello
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
wrk.body = '{"msg":"0123456789"}'
