"""A Python program on the fake driver, for the sampler: sampled_host.py DRIVER [FIRST COMMANDS]

Each line of its input names a function to run on a new thread. The main thread only waits for that input.
"""

import ctypes
import gc
import os
import queue
import socket
import sys
import threading
import time

driver = ctypes.CDLL(sys.argv[1])
starting, ending = threading.Lock(), threading.Event()


def sleeps():
    time.sleep(1000)  # sleeps


def waits_for_queue():
    queue.Queue().get()  # waits_for_queue


def reads_pipe():
    os.read(os.pipe()[0], 1)  # reads_pipe


def reads_socket():
    ends = socket.socketpair()
    ends[0].recv(1)  # reads_socket


def launches_then_sleeps():
    driver.fake_cuda_run(b"kernel")
    time.sleep(1000)  # launches_then_sleeps


def leaf(number):
    return number + 1


def spins():
    while True:
        leaf(leaf(leaf(0)))  # spins


def collects():
    many = [[] for _ in range(200_000)]
    while many:
        gc.collect()  # collects


def spins_without_gil():
    driver.fake_cuda_run(b"stay busy")


def descend(depth, lingers):
    if depth:
        return [descend(depth - 1, lingers) for _ in range(1)]
    if lingers:  # Even a slow sampler sees some of these.
        time.sleep(0.01)
    return sum(number for number in range(300))


def runs_new_code(number):
    """Its name, file and line all follow from the number, so a stack that mixes up two code objects shows."""
    source = "\n" * (number % 50) + f"def made_{number}(): return descend({number % 70}, {number % 4 == 0})\n"
    names = {"descend": descend}
    exec(compile(source, f"<made {number}>", "exec"), names)
    for _ in range(number % 7):
        names[f"made_{number}"]()


def churns():
    for number in range(0, 1 << 30, 3):
        threads = [threading.Thread(target=runs_new_code, args=(number + more,), daemon=True) for more in (0, 1)]
        if not ending.is_set():  # Some versions of Python crash if a thread starts during the shutdown.
            with starting:
                for thread in threads:
                    thread.start()
        runs_new_code(number + 2)
        for thread in threads:
            if thread.ident:
                thread.join()


def forks():
    child = os.fork()
    if child == 0:
        driver.fake_cuda_run(b"kernel ; sleep us=5000")
        os._exit(0)
    if os.waitpid(child, 0)[1] == 0:
        time.sleep(1000)  # forks


def main():
    for commands in [*sys.argv[2:], "init"]:
        driver.fake_cuda_run(commands.encode())
    for name in sys.stdin:  # main
        threading.Thread(target=globals()[name.strip()], daemon=True).start()
    ending.set()
    starting.acquire()


main()
