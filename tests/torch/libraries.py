"""libraries.py STOP: cuBLAS, cuDNN, attention, a scan and, under torchrun, NCCL, until the file STOP is there.

Every round must give the same bits as the first. It prints "running" with its id, and in the end a digest of them.
"""
import hashlib
import os
import signal
import sys

if "RANK" in os.environ:
    # Ranks can share a GPU only if NCCL takes them to be on different hosts.
    os.environ.update(NCCL_HOSTID=os.environ["RANK"], NCCL_SOCKET_IFNAME="lo")
import torch

signal.alarm(590)
torch.manual_seed(0)
torch.backends.cudnn.deterministic = True
half = {"device": "cuda", "dtype": torch.bfloat16}
matrix, images, filters = (torch.randn(*shape, **half) for shape in ((8192, 8192), (64, 256, 96, 96), (256, 256, 3, 3)))
heads = torch.randn(2, 16, 8192, 128, **half)
counts = torch.randint(9, (1 << 28,), device="cuda", dtype=torch.int32)
if "RANK" in os.environ:
    torch.distributed.init_process_group("nccl")


def one_round():
    results = [matrix @ matrix, torch.nn.functional.conv2d(images, filters),
               torch.nn.functional.scaled_dot_product_attention(heads, heads, heads), counts.cumsum(0, dtype=torch.int32)]
    stop = torch.tensor([int(os.path.exists(sys.argv[1]))]).cuda(non_blocking=True)
    if "RANK" in os.environ:
        results.append(counts[:1 << 20].clone())
        for tensor in results[-1], stop:
            torch.distributed.all_reduce(tensor)
    return results, stop


first, done = one_round()
print(f"running {os.getpid()}\n", end="", flush=True)
while not done.item():
    later, done = one_round()
    assert all(torch.equal(*pair) for pair in zip(first, later))
digest = hashlib.sha256(repr([result.view(torch.int32).sum().item() for result in first]).encode()).hexdigest()
print(f"digest {digest}\n", end="", flush=True)
if "RANK" in os.environ:
    torch.distributed.destroy_process_group()
