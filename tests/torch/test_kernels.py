"""Five tests for `pytest --warpdog`, of which two hang."""
from pathlib import Path

import cupy
import pytest
import torch
import triton
import triton.language as tl


@triton.jit
def await_flag(flag):
    while tl.load(flag, volatile=True) == 0:  # polls
        pass


def test_matmul():
    ones = torch.ones(64, 64, device="cuda")
    assert (ones @ ones)[0, 0].item() == 64


def test_pipeline():
    source = Path(__file__).with_name("stages.cu")
    stages = cupy.RawKernel(f'#line 1 "{source}"\n' + source.read_text(), "stages", options=("-lineinfo", "-std=c++17"))
    sums = torch.zeros(4, dtype=torch.int32, device="cuda")
    stages((4,), (64,), (sums.data_ptr(),))
    assert sums.sum().item() > 0  # hangs


def test_flag_that_is_set():
    await_flag[(2,)](torch.ones(1, dtype=torch.int32, device="cuda"), num_warps=1)
    torch.cuda.synchronize()


@pytest.mark.warpdog(stall_timeout=3)
def test_flag_that_nobody_sets():
    await_flag[(2,)](torch.zeros(1, dtype=torch.int32, device="cuda"), num_warps=1)
    torch.cuda.synchronize()  # hangs


def test_softmax():
    assert torch.zeros(4, device="cuda").softmax(0)[0].item() == 0.25
