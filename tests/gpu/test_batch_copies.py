"""On a GPU: the arguments of a batch of copies are read, in both directions."""

from support.gpu import needs_gpu, record_python

pytestmark = needs_gpu
# PyTorch supplies the memory and the stream. The batch goes straight to the driver of CUDA 13.
SOURCE = """
import ctypes, torch

class Attributes(ctypes.Structure):  # CUmemcpyAttributes
    _fields_ = [("order", ctypes.c_int), ("location_hints", ctypes.c_int * 4), ("flags", ctypes.c_uint)]

def words(values):
    return (ctypes.c_uint64 * len(values))(*values)

def copy_batch(destinations, sources):
    in_stream_order = Attributes(order=1)
    result = ctypes.CDLL("libcuda.so.1").cuMemcpyBatchAsync_v2(
        words([each.data_ptr() for each in destinations]), words([each.data_ptr() for each in sources]),
        words(SIZES), ctypes.c_size_t(len(SIZES)), ctypes.byref(in_stream_order), words([0]), ctypes.c_size_t(1),
        ctypes.c_void_p(stream.cuda_stream))
    assert result == 0, result
    stream.synchronize()

# All host memory is pinned.
SIZES = [3 << 20, 5 << 20, 7 << 20]
stream = torch.cuda.Stream()
sent = [torch.full([size], 7, dtype=torch.uint8).pin_memory() for size in SIZES]
on_gpu = [torch.empty(size, dtype=torch.uint8, device="cuda") for size in SIZES]
received = [torch.zeros(size, dtype=torch.uint8).pin_memory() for size in SIZES]
torch.cuda.synchronize()
copy_batch(on_gpu, sent)
copy_batch(received, on_gpu)
assert all(torch.equal(a, b) for a, b in zip(sent, received))
print(sent[0].data_ptr(), received[0].data_ptr())
"""


def test_a_batch_has_its_first_host_address_and_the_size_of_all_its_copies(tmp_path):
    run = record_python(tmp_path, "torch", SOURCE)
    sent, received = map(int, run.stdout.split())
    batch = "WHERE api = 'cuMemcpyBatchAsync'"
    assert run.capture.rows(f"SELECT address, bytes FROM api_call {batch} ORDER BY call_id") == [
        (sent, 15 << 20),
        (received, 15 << 20),
    ]
    assert run.capture.rows(f"SELECT direction, sum(bytes) FROM memcpy {batch} GROUP BY 1 ORDER BY 1") == [
        ("DtoH", 15 << 20),
        ("HtoD", 15 << 20),
    ]
