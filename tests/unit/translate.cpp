#include "runtime/cpu/translate/translate.hpp"

#include <doctest/doctest.h>

#include <algorithm>

#include "runtime/cpu/translate/inline_hooks.hpp"

using warpdog::cpu::translate;

TEST_CASE("translate: what only looks like CUDA is left as it is") {
  const std::string source = R"(auto* a = "k<<<1, 1>>>() __shared__"; auto* b = R"x(" __global__ {)x"; int n = 1'000;
# 3 "__global__.cu"
template <> int operator<<<T>(A<B<C<int>>> x);)";
  CHECK(translate(source) == source);
}

TEST_CASE("translate: a launch keeps its lines and takes any expression") {
  const std::string launch = translate("k<A<int>><<<n >> 1,\n f(2, 3)>>>(a,\n b);\n");
  CHECK(launch.starts_with("k<A<int>>"));
  CHECK(launch.ends_with("b), static_cast<void>(__cudaPushCallConfiguration(n >> 1, f(2, 3)));\n"));
  CHECK(std::ranges::count(launch, '\n') == 3);
}

TEST_CASE("translate: every variable of a shared declaration is shared") {
  CHECK(translate("{ __shared__ pair<int, int> a[4], *b; }").find("::warpdog::cpu::share(a, b)") != std::string::npos);
}

TEST_CASE("translate: an error names the user's line") {
  CHECK_THROWS_WITH(translate("# 10 \"k.cu\"\n\nk<<<1, 1;"), "k.cu:11: error: expected >>>( to end this launch");
}

TEST_CASE("translate: a kernel tells its parameters' types, however they are written") {
  const auto signature = [](const std::string& parameters) {
    const std::string code = translate("__global__ void __attribute__((used)) k(" + parameters + ") noexcept(true) {}");
    const std::size_t start = code.find("signature<void(") + sizeof "signature<void(" - 1;
    return code.substr(start, code.find(")>())") - start);
  };
  CHECK(signature("").empty());
  CHECK(signature("size size, map<int, 2> m = {1, 2}, Ts... rest") == "decltype(size), decltype(m), decltype(rest)...");
  CHECK(signature("const T, a::b, unsigned int, float v[3]") == "const T,  a::b,  unsigned int,  float v[3]");
}

TEST_CASE("translate: a kernel has the cluster of its prototype") {
  const std::string code = translate("__cluster_dims__(2, N) __global__ void k(); __global__ void k() {}");
  CHECK(code.find("::dim3(2, N)") != std::string::npos);
  CHECK(code.find("__cluster_dims__") == std::string::npos);
}

TEST_CASE("translate: PTX keeps its lines, and what is not known is refused by name") {
  const auto ptx = [](const std::string& text) { return translate("asm(\"" + text + "\"\n: \"=r\"(a)\n: \"l\"(p));"); };
  const std::string known = ptx("ld.acquire.gpu.u32 %0, [%1 + 4]; // ld.nothing");
  CHECK(known.find("cannot") == std::string::npos);
  CHECK(std::ranges::count(known, '\n') == 2);
  for (const auto& [text, named] :
       {std::pair("add.sat.s32 %0, 1, 2;", "the PTX instruction add.sat.s32"),
        std::pair("wgmma.fence.sync.aligned;", "the PTX instruction wgmma.fence"),
        std::pair("cp.async.bulk.tensor.1d [%1], [%1, {1}];", "cp.async.bulk.tensor"),
        std::pair("mov.u32 %0;", "the PTX instruction mov.u32"), std::pair("mov.u32 %0, %%pm0;", "PTX that uses %pm0"),
        std::pair("{ .reg .pred p;", "braces")}) {
    const std::string code = ptx(text);
    INFO(code);
    CHECK(code.find(named) != std::string::npos);
  }
}

TEST_CASE("translate: only the frequent hooks are tested in line") {
  using warpdog::cpu::inline_hooks;
  const std::string others =
      "\tcall\t__tsan_volatile_read4@PLT\n\tcall\t__tsan_write4\n\t.string \"call __tsan_read4\"";
  CHECK(inline_hooks(others) == others);
  CHECK(
      inline_hooks("\tcall\t__tsan_read4@PLT\n").ends_with("\tje .Lwarpdog1\n\tcall\t__tsan_read4@PLT\n.Lwarpdog1:\n"));
}
