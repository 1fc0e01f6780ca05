// litmus PROGRAM...: one block for each program, which is instructions such as e0110: load, store or exchange, and a
// digit each for the word, the value to write, the value to compare with and where to go if that is found.
#include <cstring>

struct instruction {
  char op, word, value, equals, target;
};

struct test {
  instruction code[8][8];
  int lengths[8];
};

__device__ int words[10];

__global__ void litmus(test given) {
  for (int at = 0; at < given.lengths[blockIdx.x];) {
    const instruction next = given.code[blockIdx.x][at++];
    int* word = words + (next.word - '0');
    if (next.op == 's')
      *static_cast<volatile int*>(word) = next.value - '0';
    else if ((next.op == 'l' ? *static_cast<volatile int*>(word) : atomicExch(word, next.value - '0')) ==
             next.equals - '0')
      at = next.target - '0';
  }
}

int main(int argc, char** argv) {
  test given{};
  for (int block = 0; block + 1 < argc && block < 8; ++block) {
    const std::size_t size = strnlen(argv[block + 1], sizeof given.code[block]);
    std::memcpy(given.code[block], argv[block + 1], size);
    given.lengths[block] = static_cast<int>(size / sizeof(instruction));
  }
  litmus<<<static_cast<unsigned>(argc - 1), 1>>>(given);
  return cudaDeviceSynchronize();
}
