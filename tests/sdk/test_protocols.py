"""gRPC, WebSocket and TLS through a router, with the usual libraries at both ends.

tests/e2e/router/protocols.rs runs this. The servers listen on the address of the Sandbox `s`, and the
router's --proxy-timeout is one second.
"""

import os
import queue
import socket
import ssl
import threading
import time
import unittest
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import grpc
from websockets.exceptions import ConnectionClosedOK
from websockets.sync.client import connect
from websockets.sync.server import ServerConnection, serve

ROUTER, TLS_ROUTER, POD_IP = (os.environ[name] for name in ["ROUTER", "TLS_ROUTER", "POD_IP"])
CERTIFICATES = Path(os.environ["CERTIFICATES"])
PATIENCE = 60


def routing(port: int, name: str = "s") -> list[tuple[str, str]]:
    namespace = os.environ["NAMESPACE"]
    return [("x-sandbox-id", name), ("x-sandbox-namespace", namespace), ("x-sandbox-port", str(port))]


def outlast_the_proxy_timeout() -> int:
    """Returns the status of an ordinary request that nobody answers."""
    with socket.create_server((POD_IP, 0)) as mute:
        client = HTTPConnection(ROUTER, timeout=PATIENCE)
        client.request("GET", "/", headers=dict(routing(mute.getsockname()[1])))
        status = client.getresponse().status
        client.close()
        return status


def shout(messages: Iterator[bytes], context: Any) -> Iterator[bytes]:
    yield from (message.upper() for message in messages)
    context.set_trailing_metadata([("x-seconds-left", str(round(context.time_remaining())))])


def deny(_: bytes, context: Any) -> None:
    context.abort(grpc.StatusCode.ABORTED, "the sandbox's own words")


class GrpcTest(unittest.TestCase):
    def setUp(self) -> None:
        methods = {
            "Shout": grpc.stream_stream_rpc_method_handler(shout),
            "Deny": grpc.unary_unary_rpc_method_handler(deny),
        }
        server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler("test", methods)])
        self.port = server.add_insecure_port(f"{POD_IP}:0")
        server.start()
        self.addCleanup(server.stop, None)
        self.channel = self.enterContext(grpc.insecure_channel(ROUTER))

    def converse(self, channel: Any) -> None:
        outbox: queue.Queue[bytes | None] = queue.Queue()
        call = channel.stream_stream("/test/Shout")(iter(outbox.get, None), 600, routing(self.port))
        # Each reply comes before the next message is sent, so neither direction can be buffered.
        for message in [b"a", b"b" * (1 << 20), b"c"]:
            outbox.put(message)
            self.assertEqual(next(call), message.upper())
            if message == b"a":
                self.assertEqual(outlast_the_proxy_timeout(), 504)
        outbox.put(None)
        self.assertEqual((list(call), call.code()), ([], grpc.StatusCode.OK))
        self.assertIn(int(dict(call.trailing_metadata())["x-seconds-left"]), range(600 - PATIENCE, 602))

    def test_a_call_streams_both_ways_and_ends_with_its_trailers(self) -> None:
        self.converse(self.channel)

    def test_a_failure_keeps_its_status_and_the_router_gives_its_own(self) -> None:
        for name, code, words in [
            ("s", grpc.StatusCode.ABORTED, "the sandbox's own words"),
            ("nobody", grpc.StatusCode.NOT_FOUND, "does not exist"),
        ]:
            with self.assertRaises(grpc.RpcError) as failure:
                self.channel.unary_unary("/test/Deny")(b"", PATIENCE, routing(self.port, name))
            self.assertEqual(failure.exception.code(), code)
            self.assertIn(words, failure.exception.details())

    def test_tls_takes_a_new_certificate_without_a_restart(self) -> None:
        for name in ["tls.key", "tls.crt"]:
            (CERTIFICATES / f"next-{name}").replace(CERTIFICATES / name)
        certificate, (host, port) = (CERTIFICATES / "tls.crt").read_text(), TLS_ROUTER.split(":")
        deadline = time.monotonic() + PATIENCE
        while ssl.get_server_certificate((host, int(port))).split() != certificate.split():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.1)
        trust = grpc.ssl_channel_credentials(certificate.encode())
        options = [("grpc.ssl_target_name_override", "localhost")]
        with grpc.secure_channel(TLS_ROUTER, trust, options) as channel:
            self.converse(channel)


def echo(connection: ServerConnection) -> None:
    for message in connection:
        if message == "bye":
            return
        connection.send(message)


class WebSocketTest(unittest.TestCase):
    def test_it_outlasts_the_proxy_timeout_and_closes_cleanly(self) -> None:
        server = self.enterContext(serve(echo, POD_IP, 0, origins=[None], max_size=None))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        headers = [*routing(server.socket.getsockname()[1]), ("Origin", "https://app.example")]
        with connect(f"ws://{ROUTER}/", additional_headers=headers, max_size=None, proxy=None) as client:
            for message in [b"a", os.urandom(4 << 20)]:
                client.send(message)
                self.assertEqual(client.recv(PATIENCE), message)
                self.assertEqual(outlast_the_proxy_timeout(), 504)
            client.send("bye")
            with self.assertRaises(ConnectionClosedOK):
                client.recv(PATIENCE)


if __name__ == "__main__":
    unittest.main(verbosity=2)
