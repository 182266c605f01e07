#include "optim/parallel.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>

#ifdef FRESHET_UNDER_TSAN
#include <sanitizer/tsan_interface.h>
#endif

namespace freshet {

#ifdef FRESHET_UNDER_TSAN
namespace {
char task_handover;
}  // namespace
void note_task_given() { __tsan_release(&task_handover); }
void note_task_taken() { __tsan_acquire(&task_handover); }
#else
void note_task_given() {}
void note_task_taken() {}
#endif

void parallel_for(std::size_t count, const std::function<void(std::size_t)>& work) {
  if (count == 1) return work(0);
  const auto body = [&](std::size_t i) {
    note_task_taken();
    work(i);
    note_task_given();
  };
  note_task_given();
  tbb::this_task_arena::isolate([&] { tbb::parallel_for(std::size_t{0}, count, body); });
  note_task_taken();
}

// oneTBB complains on stderr if asked for more workers than it has.
int usable_threads(int threads) {
  const auto allowed = static_cast<int>(
      tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism));
  return threads > 0 ? std::min(threads, allowed) : allowed;
}

void with_threads(int threads, const std::function<void()>& work) {
  tbb::task_arena(usable_threads(threads)).execute(work);
}

}  // namespace freshet
