"""Both ends of gRPC's interoperability tests on Debian's gRPC, for grpc_check.py."""

import queue
import random
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message

PROTOS = ("testing/test", "health/v1/health", "reflection/v1/reflection", "reflection/v1alpha/reflection")
SERVICE = "grpc.testing.TestService"
PATIENCE = 30
INITIAL = ("x-grpc-test-echo-initial", "test_initial_metadata_value")
TRAILING = ("x-grpc-test-echo-trailing-bin", b"\xab\xab\xab")
REQUEST_SIZES = (27182, 8, 1828, 45904)
REPLY_SIZES = (31415, 9, 2653, 58979)
LARGE = {"response_size": 314159, "payload": {"body": bytes(271828)}}

Fields = dict[str, Any]


def load_protos() -> message_factory.MessageFactory:
    """Generated modules would hide the package `grpc`."""
    command = ["protoc", "-I/usr/share/grpc-proto", "--include_imports", "--descriptor_set_out=/dev/stdout"]
    compiled = subprocess.check_output([*command, *(f"grpc/{name}.proto" for name in PROTOS)])
    factory = message_factory.MessageFactory()
    for file in descriptor_pb2.FileDescriptorSet.FromString(compiled).file:
        factory.pool.Add(file)
    return factory


FACTORY = load_protos()


def types_of(method: MethodDescriptor) -> tuple[type[Message], type[Message]]:
    return FACTORY.GetPrototype(method.input_type), FACTORY.GetPrototype(method.output_type)


def shape_of(method: MethodDescriptor) -> str:
    """As gRPC's functions spell it, such as "unary_stream"."""
    service = descriptor_pb2.ServiceDescriptorProto()
    method.containing_service.CopyToProto(service)
    declared = service.method[method.index]
    return "_".join("stream" if side else "unary" for side in (declared.client_streaming, declared.server_streaming))


def serializer(kind: type[Message]) -> Callable[[Fields], bytes]:
    return lambda fields: kind(**fields).SerializeToString()


def zeros(size: int) -> Fields:
    return {"payload": {"body": bytes(size)}}


class Servicer:
    """Python cannot see whether a request was compressed, so `expect_compressed` goes unchecked."""

    @staticmethod
    def echo_metadata(context: grpc.ServicerContext) -> None:
        given = context.invocation_metadata()
        context.set_trailing_metadata([entry for entry in given if entry.key == TRAILING[0]])
        if initial := [entry for entry in given if entry.key == INITIAL[0]]:
            context.send_initial_metadata(initial)

    @staticmethod
    def echo_status(request: Message, context: grpc.ServicerContext) -> None:
        if code := request.response_status.code:
            context.abort(next(c for c in grpc.StatusCode if c.value[0] == code), request.response_status.message)

    def EmptyCall(self, _request: Message, _context: grpc.ServicerContext) -> Fields:
        return {}

    def UnaryCall(self, request: Message, context: grpc.ServicerContext) -> Fields:
        if request.response_compressed.value:
            context.set_compression(grpc.Compression.Gzip)
        self.echo_metadata(context)
        self.echo_status(request, context)
        return zeros(request.response_size)

    def StreamingInputCall(self, requests: Iterable[Message], _context: grpc.ServicerContext) -> Fields:
        return {"aggregated_payload_size": sum(len(request.payload.body) for request in requests)}

    def StreamingOutputCall(self, request: Message, context: grpc.ServicerContext) -> Iterator[Fields]:
        return self.FullDuplexCall([request], context)

    def FullDuplexCall(self, requests: Iterable[Message], context: grpc.ServicerContext) -> Iterator[Fields]:
        context.set_compression(grpc.Compression.Gzip)
        self.echo_metadata(context)
        for request in requests:
            self.echo_status(request, context)
            for wanted in request.response_parameters:
                if not wanted.compressed.value:
                    context.disable_next_message_compression()
                yield zeros(wanted.size)


def start_server(credentials: grpc.ServerCredentials | None) -> tuple[grpc.Server, int]:
    handlers = {}
    for method in FACTORY.pool.FindServiceByName(SERVICE).methods:
        if handler := getattr(Servicer(), method.name, None):
            request, reply = types_of(method)
            wrap = getattr(grpc, f"{shape_of(method)}_rpc_method_handler")
            handlers[method.name] = wrap(handler, request.FromString, serializer(reply))
    server = grpc.server(ThreadPoolExecutor(8), [grpc.method_handlers_generic_handler(SERVICE, handlers)])
    address = "127.0.0.1:0"
    port = server.add_secure_port(address, credentials) if credentials else server.add_insecure_port(address)
    server.start()
    return server, port


class Requests:
    """A stream of requests that stays open until `close`."""

    def __init__(self, *first: Fields) -> None:
        self.queue: queue.SimpleQueue[Fields | None] = queue.SimpleQueue()
        for request in first:
            self.send(request)

    def __iter__(self) -> "Requests":
        return self

    def __next__(self) -> Fields:
        if (request := self.queue.get()) is None:
            raise StopIteration
        return request

    def send(self, request: Fields) -> None:
        self.queue.put(request)

    def close(self) -> None:
        self.queue.put(None)


def expect(actual: object, wanted: object) -> None:
    if actual != wanted:
        raise AssertionError(f"expected {wanted!r:.200}, not {actual!r:.200}")


def expect_zeros(replies: Iterable[Message], *sizes: int) -> None:
    expect([reply.payload.body for reply in replies], [bytes(size) for size in sizes])


def exchange(request_size: int, reply_size: int) -> Fields:
    return {"response_parameters": [{"size": reply_size}], **zeros(request_size)}


class Client:
    """Each method whose name starts with "case_" is a case."""

    def __init__(self, channel: grpc.Channel) -> None:
        self.channel = channel

    def stub(self, name: str, service: str = SERVICE) -> Any:
        method = FACTORY.pool.FindServiceByName(service).methods_by_name[name]
        request_type, reply_type = types_of(method)
        make = getattr(self.channel, shape_of(method))
        return make(f"/{service}/{name}", serializer(request_type), reply_type.FromString)

    def start(self, name: str, request: Fields | Iterator[Fields], service: str = SERVICE, **options: Any) -> Any:
        """Returns the call, which is a future or an iterator as its replies are one or many."""
        stub = self.stub(name, service)
        return getattr(stub, "future", stub)(request, **{"timeout": PATIENCE, **options})

    def case_empty_unary(self) -> None:
        expect(self.start("EmptyCall", {}).result().ByteSize(), 0)

    def case_large_unary(self) -> None:
        expect_zeros([self.start("UnaryCall", LARGE).result()], 314159)

    def case_client_compressed_unary(self) -> None:
        compressed = {**LARGE, "expect_compressed": {"value": True}}
        expect(self.start("UnaryCall", compressed).code(), grpc.StatusCode.INVALID_ARGUMENT)
        for compression in (grpc.Compression.Gzip, grpc.Compression.Deflate):
            expect_zeros([self.start("UnaryCall", compressed, compression=compression).result()], 314159)
        expect_zeros([self.start("UnaryCall", {**LARGE, "expect_compressed": {}}).result()], 314159)

    def case_server_compressed_unary(self) -> None:
        for value in (True, False):
            expect_zeros([self.start("UnaryCall", {**LARGE, "response_compressed": {"value": value}}).result()], 314159)

    def case_client_streaming(self) -> None:
        expect(self.start("StreamingInputCall", map(zeros, REQUEST_SIZES)).result().aggregated_payload_size, 74922)

    def case_client_compressed_streaming(self) -> None:
        compressed = {**zeros(27182), "expect_compressed": {"value": True}}
        expect(self.start("StreamingInputCall", iter([compressed])).code(), grpc.StatusCode.INVALID_ARGUMENT)
        # Python has no switch for one message, but gRPC sends plain what does not shrink.
        plain = {"payload": {"body": random.Random(1).randbytes(45904)}, "expect_compressed": {}}
        # Not as a future, which in gRPC 1.51 ignores the compression.
        reply = self.stub("StreamingInputCall")(iter([compressed, plain]), PATIENCE, compression=grpc.Compression.Gzip)
        expect(reply.aggregated_payload_size, 73086)

    def case_server_streaming(self) -> None:
        wanted = [{"size": size} for size in REPLY_SIZES]
        expect_zeros(self.start("StreamingOutputCall", {"response_parameters": wanted}), *REPLY_SIZES)

    def case_server_compressed_streaming(self) -> None:
        wanted = [{"size": 31415, "compressed": {"value": True}}, {"size": 92653, "compressed": {}}]
        expect_zeros(self.start("StreamingOutputCall", {"response_parameters": wanted}), 31415, 92653)

    def ping_pong(self, sizes: Iterable[tuple[int, int]]) -> None:
        requests = Requests()
        call = self.start("FullDuplexCall", requests)
        for request_size, reply_size in sizes:
            requests.send(exchange(request_size, reply_size))
            expect_zeros([next(call)], reply_size)
        requests.close()
        expect_zeros(call)

    def case_ping_pong(self) -> None:
        self.ping_pong(zip(REQUEST_SIZES, REPLY_SIZES))

    def case_empty_stream(self) -> None:
        self.ping_pong([])

    def case_custom_metadata(self) -> None:
        unary = self.start("UnaryCall", LARGE, metadata=[INITIAL, TRAILING])
        duplex = self.start("FullDuplexCall", iter([exchange(271828, 314159)]), metadata=[INITIAL, TRAILING])
        expect_zeros([unary.result(), *duplex], 314159, 314159)
        for call in (unary, duplex):
            expect((list(call.initial_metadata()), list(call.trailing_metadata())), ([INITIAL], [TRAILING]))

    def echo_status(self, message: str) -> None:
        request = {"response_status": {"code": 2, "message": message}}
        for call in (self.start("UnaryCall", request), self.start("FullDuplexCall", iter([request]))):
            expect((call.code(), call.details()), (grpc.StatusCode.UNKNOWN, message))

    def case_status_code_and_message(self) -> None:
        self.echo_status("test status message")

    def case_special_status_message(self) -> None:
        self.echo_status("\t\ntest with whitespace\r\nand Unicode BMP \u263a and non-BMP \U0001f608\t\n")

    def case_unimplemented_method(self) -> None:
        expect(self.start("UnimplementedCall", {}).code(), grpc.StatusCode.UNIMPLEMENTED)

    def case_unimplemented_service(self) -> None:
        call = self.start("UnimplementedCall", {}, "grpc.testing.UnimplementedService")
        expect(call.code(), grpc.StatusCode.UNIMPLEMENTED)

    def case_cancel_after_begin(self) -> None:
        call = self.start("StreamingInputCall", Requests())
        call.cancel()
        expect(call.code(), grpc.StatusCode.CANCELLED)

    def case_cancel_after_first_response(self) -> None:
        call = self.start("FullDuplexCall", Requests(exchange(27182, 31415)))
        expect_zeros([next(call)], 31415)
        call.cancel()
        expect(call.code(), grpc.StatusCode.CANCELLED)

    def case_timeout_on_sleeping_server(self) -> None:
        call = self.start("FullDuplexCall", Requests(zeros(27182)), timeout=0.001)
        expect(call.code(), grpc.StatusCode.DEADLINE_EXCEEDED)

    # The rest are not among gRPC's.

    def case_huge_messages(self) -> None:
        size = 3_000_000
        calls = [self.start("UnaryCall", {"response_size": size, **zeros(size)}) for _ in range(4)]
        self.ping_pong([(size, size)] * 4)
        expect_zeros((call.result() for call in calls), *[size] * 4)

    def case_health(self) -> None:
        for name in ("", SERVICE):
            expect(self.start("Check", {"service": name}, "grpc.health.v1.Health").result().status, 1)
        expect(self.start("Check", {"service": "absent"}, "grpc.health.v1.Health").code(), grpc.StatusCode.NOT_FOUND)

    def case_reflection(self) -> None:
        method = f"{SERVICE}.EmptyCall"
        questions = [{"list_services": ""}, {"file_containing_symbol": method}, {"file_by_filename": "?"}]
        for version in ("v1", "v1alpha"):
            service = f"grpc.reflection.{version}.ServerReflection"
            listed, found, missing = self.start("ServerReflectionInfo", iter(questions), service)
            expect({SERVICE, service} - {entry.name for entry in listed.list_services_response.service}, set())
            files = found.file_descriptor_response.file_descriptor_proto
            names = [descriptor_pb2.FileDescriptorProto.FromString(file).name for file in files]
            expect(names, [f"grpc/testing/{name}.proto" for name in ("test", "empty", "messages")])
            expect(missing.error_response.error_code, grpc.StatusCode.NOT_FOUND.value[0])

    def drain(self, stop_server: Callable[[], None]) -> None:
        """A watcher hears that the server is stopping, and a stream that is under way goes on to its end."""
        watch = self.start("Watch", {}, "grpc.health.v1.Health")
        expect(next(watch).status, 1)
        requests = Requests(exchange(1, 1))
        call = self.start("FullDuplexCall", requests)
        expect_zeros([next(call)], 1)
        stop_server()
        expect(next(watch).status, 2)
        # Long enough for GOAWAY to have run its course.
        time.sleep(0.1)
        requests.send(exchange(2, 2))
        requests.close()
        expect_zeros(call, 2)
        expect(self.start("EmptyCall", {}).code(), grpc.StatusCode.UNAVAILABLE)
