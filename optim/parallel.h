#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>

namespace freshet {

// Calls work(0) to work(count - 1) on the threads of the caller's oneTBB arena, and passes on one
// of their exceptions. While it waits, the caller takes up no other task.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& work);

// Cuts `count` items into runs of `size`, and calls work(run's number, begin, end) likewise.
template <class Work>
void parallel_shares(std::size_t count, std::size_t size, Work work) {
  parallel_for((count + size - 1) / size, [&](std::size_t share) {
    work(share, share * size, std::min(count, (share + 1) * size));
  });
}

// The size of an arena for this many threads; 0 asks for one a core.
int usable_threads(int threads);

// Runs `work` in an arena of its own.
void with_threads(int threads, const std::function<void()>& work);

// ThreadSanitizer cannot see inside oneTBB, so it is told when a task changes hands.
void note_task_given();
void note_task_taken();

}  // namespace freshet
