"""hang.py queue|graph|profiled: a training loop in which one step's Triton kernel waits for a flag that nobody sets."""
import contextlib
import os
import signal
import sys

import torch
import triton
import triton.language as tl


@triton.jit
def await_flag(flag):
    while tl.load(flag, volatile=True) == 0:  # root
        pass


signal.alarm(120)
model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.GELU(), torch.nn.Linear(256, 1)).cuda()
optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
inputs, ready = torch.randn(64, 256, device="cuda"), torch.ones(1, dtype=torch.int32, device="cuda")
await_flag[(2,)](ready, num_warps=1)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    await_flag[(2,)](ready.abs(), num_warps=1)

with torch.profiler.profile() if sys.argv[1] == "profiled" else contextlib.nullcontext():
    for step in range(1000):
        optimiser.zero_grad()
        ready.fill_(step != 3)
        if sys.argv[1] == "graph":
            graph.replay()
        else:
            await_flag[(2,)](ready, num_warps=1)
        if step == 3:
            print("running", os.getpid(), flush=True)
        loss = model(inputs).square().mean()
        loss.backward()
        optimiser.step()
        if sys.argv[1] != "queue":
            loss.item()
