"""A control: requests arrive at a fixed rate, so a faster upload only makes the server wait longer. Expect: nothing"""

import os
import socket
import time

import torch
from pair import time_version

REQUESTS, PERIOD = 80, 0.012


def ask(server: socket.socket) -> None:
    """Once the server says that it is up, sends each request on time, whether or not the last one was answered."""
    if not server.recv(1):
        return
    began = time.perf_counter()
    for number in range(REQUESTS):
        time.sleep(max(0, began + number * PERIOD - time.perf_counter()))
        server.sendall(bytes([number % 2]))
    while server.recv(4096):
        continue


client, other_end = socket.socketpair()
if os.fork() == 0:  # Before CUDA starts.
    try:
        client.close()
        ask(other_end)
    finally:
        os._exit(0)
other_end.close()

images = [torch.full((4096, 2048), float(number + 1)) for number in range(2)]  # 32 MiB each.
weights = torch.eye(2048, device="cuda")
(torch.ones(4096, 2048, device="cuda") @ weights).mean().item()


def serve(pin: bool) -> float:
    client.sendall(b"!")
    inputs = [image.pin_memory() for image in images] if pin else images
    total = 0.0
    for _ in range(REQUESTS):
        request = client.recv(1)[0]
        answer = (inputs[request].to("cuda", non_blocking=pin) @ weights).mean().item()
        client.sendall(f"{answer}\n".encode())
        total += answer
    return total


time_version(slow=lambda: serve(False), fixed=lambda: serve(True))
client.close()
