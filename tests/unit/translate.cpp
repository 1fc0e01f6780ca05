#include "runtime/cpu/translate/translate.hpp"

#include <doctest/doctest.h>

#include <algorithm>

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
