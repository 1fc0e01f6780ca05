"""train.py EPOCHS [WAIT PASS]: trains with loader workers, torch.compile and a CUDA graph, and then under the profiler.

It prints a digest of the weights, the kernels that the profiler saw, and the median milliseconds of an epoch. With
two pipes, it reads a line before each epoch and writes one after it, so that two copies can take turns.
"""
import hashlib
import os
import statistics
import sys
import time

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
import torch

torch.manual_seed(0)
torch.use_deterministic_algorithms(True)
BATCH, WIDTH = 256, 512


def network():
    layers = [layer for _ in range(4) for layer in (torch.nn.Linear(WIDTH, WIDTH), torch.nn.GELU())]
    return torch.nn.Sequential(*layers).cuda()


teacher, student = network().requires_grad_(False), network()
compiled = torch.compile(student)
optimiser = torch.optim.Adam(student.parameters())
loader = torch.utils.data.DataLoader(torch.randn(64, BATCH, WIDTH), batch_size=None, num_workers=2,
                                     persistent_workers=True, pin_memory=True)
inputs, graph = torch.zeros(BATCH, WIDTH, device="cuda"), torch.cuda.CUDAGraph()
teacher(inputs)
with torch.cuda.graph(graph):
    targets = teacher(inputs)


def epoch():
    start = time.perf_counter()
    for batch in loader:
        inputs.copy_(batch, non_blocking=True)
        graph.replay()
        optimiser.zero_grad()
        torch.nn.functional.mse_loss(compiled(inputs), targets).backward()
        optimiser.step()
    torch.cuda.synchronize()
    return 1000 * (time.perf_counter() - start)


epoch()
turns = [open(pipe, "r+b", buffering=0) for pipe in sys.argv[2:]]
times = []
for _ in range(int(sys.argv[1])):
    if turns:
        turns[0].readline()
    times.append(epoch())
    if turns:
        turns[1].write(b"\n")
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
    epoch()
kernels = sum(event.device_type == torch.autograd.DeviceType.CUDA for event in profile.events())
weights = torch.nn.utils.parameters_to_vector(student.parameters()).detach().cpu().numpy()
print(hashlib.sha256(weights.tobytes()).hexdigest()[:16], kernels, f"{statistics.median(times):.2f}")
