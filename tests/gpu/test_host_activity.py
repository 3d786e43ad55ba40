"""On a GPU: the sampler sees what a PyTorch loop does between its calls, and where it stands during backward()."""

from support.gpu import needs_gpu, record_python
from support.sampling import assert_sound, status

pytestmark = needs_gpu
SOURCE = """
import queue, threading, time, torch

def feed():
    while requests.get():
        time.sleep(0.03)
        batches.put(torch.ones(64, 256))

def take_batch():
    requests.put(True)
    return batches.get()

def think():
    end = time.perf_counter() + 0.03
    while time.perf_counter() < end:
        pass

def learn(loss):
    loss.backward()

requests, batches = queue.Queue(), queue.Queue()
threading.Thread(target=feed, daemon=True).start()
model = torch.nn.Sequential(*[torch.nn.Linear(256, 256) for _ in range(100)]).cuda()
for step in range(10):
    learn(model(take_batch().cuda()).sum())
    think()
"""
IN_FUNCTION = "h.stack_id IN (SELECT stack_id FROM stack_frame WHERE function = ?)"


def test_pytorch(tmp_path):
    capture = record_python(tmp_path, "torch", SOURCE).capture
    main = capture.info["pid"]

    def mostly(function):
        longest = "GROUP BY 1, 2, 3 ORDER BY sum(duration_ns) DESC LIMIT 1"
        return capture.rows(
            f"SELECT thread = ?, state, cause FROM host_activity h WHERE {IN_FUNCTION} {longest}", main, function
        )

    assert status(capture) == (None, "")
    assert mostly("take_batch") == [(True, "blocked", "lock")]
    assert mostly("think") == [(True, "running", None)]
    assert [row[:2] for row in mostly("feed")] == [(False, "blocked")]
    during_backward = f"""SELECT count(*) FROM api_call c JOIN host_activity h ON c.thread <> h.thread
        AND c.start_ns BETWEEN h.start_ns AND h.start_ns + h.duration_ns WHERE h.thread = ? AND {IN_FUNCTION}"""
    assert capture.value(during_backward, main, "learn") > 0
    assert capture.device()["multiprocessors"] > 0
    assert_sound(capture)
