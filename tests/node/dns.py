"""Stands in for the cluster's DNS: a Service's name has the addresses of its endpoints. Usage: dns.py ADDRESS"""

import socket
import struct
import subprocess
import sys

TYPE_A, NO_SUCH_NAME = 1, 3


def endpoints(service: str, namespace: str) -> list[str]:
    selector = f"--selector=kubernetes.io/service-name={service}"
    output = "--output=jsonpath={.items[*].endpoints[*].addresses[0]}"
    command = ["kubectl", "get", "endpointslices", f"--namespace={namespace}", selector, output]
    return subprocess.run(command, check=False, stdout=subprocess.PIPE, text=True).stdout.split()


def answer(query: bytes) -> bytes:
    labels, end = [], 12
    while length := query[end]:
        labels.append(query[end + 1 : end + 1 + length].decode())
        end += 1 + length
    (type_,) = struct.unpack_from("!H", query, end + 1)
    exists = labels[2:] == ["svc", "cluster", "local"]
    addresses = endpoints(*labels[:2]) if exists and type_ == TYPE_A else []
    head = struct.pack("!5H", 0x8180 | (0 if exists else NO_SUCH_NAME), 1, len(addresses), 0, 0)
    # Each record points back at the name in the question.
    records = (struct.pack("!3HIH", 0xC00C, TYPE_A, 1, 0, 4) + socket.inet_aton(it) for it in addresses)
    return query[:2] + head + query[12 : end + 5] + b"".join(records)


with socket.socket(type=socket.SOCK_DGRAM) as server:
    server.bind((sys.argv[1], 53))
    while True:
        query, client = server.recvfrom(512)
        server.sendto(answer(query), client)
