// signal_counter SIGNAL: prints a line each time that it gets the signal, until SIGUSR2.
#include <csignal>
#include <cstdio>
#include <string>

int main(int argc, char** argv) {
  if (argc != 2) return 1;
  sigset_t wanted;
  sigemptyset(&wanted);
  for (const int signal : {std::stoi(argv[1]), SIGUSR2}) sigaddset(&wanted, signal);
  sigprocmask(SIG_BLOCK, &wanted, nullptr);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  std::puts("ready");
  while (sigwaitinfo(&wanted, nullptr) != SIGUSR2) std::puts("got it");
}
