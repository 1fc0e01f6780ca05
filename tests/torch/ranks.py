"""ranks.py CAUSE [graph]: under torchrun, rank 1 keeps the others waiting in their sixth all-reduce.

CAUSE is kernel, host, busy, dead, broadcast, or late and then a number of seconds.
"""
import os
import signal
import sys
import time

# Ranks can share a GPU only if NCCL takes them to be on different hosts.
os.environ.update(NCCL_HOSTID=os.environ["RANK"], NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
import torch
import torch.distributed as dist
import triton
import triton.language as tl


@triton.jit
def locked_sum(lock):
    while tl.atomic_cas(lock, 0, 1) == 1:  # kernel
        pass
    if tl.program_id(0) != 3:
        tl.atomic_xchg(lock, 0)


signal.alarm(150)
cause, in_graph = sys.argv[1], "graph" in sys.argv
dist.init_process_group("nccl", device_id=torch.device("cuda:0"))
is_odd = dist.get_rank() == 1
values, lock = torch.ones(1 << 16, device="cuda"), torch.zeros(1, dtype=torch.int32, device="cuda")
if cause == "kernel":
    locked_sum[(2,)](lock, num_warps=1)
for _ in range(5):
    dist.all_reduce(values.fill_(1))
graph = torch.cuda.CUDAGraph()
if in_graph:
    with torch.cuda.graph(graph):
        dist.all_reduce(values)
    graph.replay()
values.fill_(1).sum().item()

if is_odd and cause == "kernel":
    locked_sum[(2048,)](lock, num_warps=1)
if is_odd and cause in ("host", "late"):
    time.sleep(int(sys.argv[2]) if cause == "late" else 1000)  # host
while is_odd and cause == "busy": pass  # busy
if is_odd and cause == "dead":
    os._exit(0)
if is_odd and cause == "broadcast":
    dist.broadcast(values, 0)
    values.sum().item()  # broadcast
    time.sleep(1000)  # broadcast
graph.replay() if in_graph else dist.all_reduce(values)
print("sum", values[0].item(), flush=True)  # waits
del graph
dist.destroy_process_group()
