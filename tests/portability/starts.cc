// Checks that the back end which the argument names is built, that it has a device or says why not,
// and that a search works either way.
#include <nearfield/nearfield.h>

#include <algorithm>
#include <array>
#include <iostream>

namespace nf = nearfield;

int main(int argc, char** argv) {
  const auto backends = nf::backends();
  const auto backend = std::ranges::find(backends, argc > 1 ? argv[1] : "", &nf::BackendInfo::name);
  if (backend == backends.end() || !backend->built ||
      backend->available != backend->reason.empty()) {
    std::cerr << "the back end is not built, or gives no reason\n";
    return 1;
  }
  std::cout << backend->name << ": " << (backend->available ? "available" : backend->reason)
            << '\n';

  const std::array<float, 4> rows{1, 0, 0, 1};
  const nf::Corpus corpus(nf::MatrixView::of(rows.data(), 2, 2));
  return corpus.search(nf::MatrixView::of(&rows[2], 1, 2), 1).rows(0, 0) == 1 ? 0 : 1;
}
