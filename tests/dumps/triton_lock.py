"""A Triton kernel in which program 0 keeps a spin lock."""

import signal

import torch
import triton
import triton.language as tl


@triton.jit
def accumulate(lock, total):
    if tl.program_id(0) != 0:
        while tl.atomic_add(total, 0) == 0:
            pass
    while tl.atomic_cas(lock, 0, 1) == 1:  # root triton_lock
        pass
    tl.atomic_add(total, 1)
    if tl.program_id(0) != 0:
        tl.atomic_xchg(lock, 0)


signal.alarm(60)
words = torch.zeros(64, dtype=torch.int32, device="cuda")
accumulate[(4,)](words, words[32:], num_warps=2)
print("launched", flush=True)
signal.pause()
