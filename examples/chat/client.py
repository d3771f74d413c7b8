#!/usr/bin/env python3
"""Joins a room of the chat_server on this host, says each line of standard input and prints what happens there."""

import argparse
import socket
import struct
import sys
import threading

HEADER = struct.Struct(">II")
JOIN, SAY, HEARTBEAT = 1, 2, 99999
EVENTS = {101: "* {} joined", 102: "{}", 103: "* {} left", 104: "! {}"}


class Client:
    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.sending = threading.Lock()

    def send(self, message_id: int, payload: bytes = b"") -> None:
        with self.sending:
            self.socket.sendall(HEADER.pack(message_id, len(payload)) + payload)

    def say_input(self) -> None:
        with open(sys.stdin.fileno(), "rb", closefd=False) as lines:
            for line in lines:
                self.send(SAY, line.rstrip(b"\n"))
        self.socket.shutdown(socket.SHUT_WR)

    def print_events(self) -> None:
        stream = self.socket.makefile("rb")
        while len(header := stream.read(HEADER.size)) == HEADER.size:
            message_id, length = HEADER.unpack(header)
            text = "".join(c if c.isprintable() else "?" for c in stream.read(length).decode(errors="replace"))
            if message_id == HEARTBEAT:
                self.send(HEARTBEAT)
            elif message_id in EVENTS:
                print(EVENTS[message_id].format(text), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seat", metavar="NAME@ROOM")
    parser.add_argument("--port", type=int, default=12347)
    args = parser.parse_args()
    try:
        client = Client(args.port)
        client.send(JOIN, args.seat.encode())
        threading.Thread(target=client.say_input, daemon=True).start()
        client.print_events()
    except OSError as error:
        sys.exit(f"127.0.0.1:{args.port}: {error.strerror}")
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
