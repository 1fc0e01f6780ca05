// Includes nothing, like most source that the check is applied to.

__global__ void in_other_file(bool broken) {
  if (broken && blockIdx.x == 2 && threadIdx.x < 16) __syncthreads();  // root
  __syncthreads();
}

void launch_from_other_file(bool broken) { in_other_file<<<4, 64>>>(broken); }
