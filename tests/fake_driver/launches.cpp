// fake_launches exported|looked_up STEP...: a step is KERNEL:MS, wait:MS, or the name of a call. With a & before it, it
// is made in a new thread.
#include <dlfcn.h>

#include <cstdio>
#include <string>
#include <thread>

int main(int argc, char** argv) {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (driver == nullptr || argc < 2) return 1;
  void* const none = nullptr;
  const auto call = [&](const char* name, auto... arguments) {
    void* function = dlsym(driver, name);
    if (std::string(argv[1]) == "looked_up")
      reinterpret_cast<int (*)(const char*, void**, int, long, void*)>(dlsym(driver, "cuGetProcAddress_v2"))(
          name, &function, 13000, 0, nullptr);
    return reinterpret_cast<int (*)(decltype(arguments)...)>(function)(arguments...);
  };
  const auto take = [&](char* text) {
    const std::string step = text;
    const std::size_t colon = step.find(':');
    const int ms = colon == std::string::npos ? 0 : std::stoi(step.substr(colon + 1));
    if (colon == std::string::npos) {
      call(text);
    } else if (step.starts_with("wait:")) {
      call("cuStreamWaitValue32", none, ms);
    } else {
      text[colon] = '\0';
      call("cuLaunchKernel", text, ms, 1, 1, 64, 1, 1, 0, none, none, none);
    }
  };
  for (int i = 2; i < argc; ++i) {
    if (argv[i][0] == '&')
      std::thread(take, argv[i] + 1).join();
    else
      take(argv[i]);
  }
  int version = 0;
  call("cuDriverGetVersion", &version);
  std::printf("version %d\n", version);
}
