// Debian's librdkafka uses C11 threads, which ThreadSanitizer does not intercept: it crashes on a
// thread that it did not see start, and misses the locks. In a ThreadSanitizer build these
// definitions take the place of glibc's and go through pthreads, whose layout glibc's types share.

#if defined(__SANITIZE_THREAD__)
#define FRESHET_THREAD_SANITIZER
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define FRESHET_THREAD_SANITIZER
#endif
#endif

#ifdef FRESHET_THREAD_SANITIZER

#include <pthread.h>
#include <threads.h>

#include <cerrno>
#include <cstdint>
#include <memory>

namespace {

struct Start {
  thrd_start_t function;
  void* argument;
};

void* run_thread(void* given) {
  const std::unique_ptr<Start> start(static_cast<Start*>(given));
  return reinterpret_cast<void*>(static_cast<std::intptr_t>(start->function(start->argument)));
}

int status(int error) {
  if (error == ETIMEDOUT) return thrd_timedout;
  return error == 0 ? thrd_success : thrd_error;
}

pthread_mutex_t* posix(mtx_t* mutex) { return reinterpret_cast<pthread_mutex_t*>(mutex); }
pthread_cond_t* posix(cnd_t* condition) { return reinterpret_cast<pthread_cond_t*>(condition); }

}  // namespace

extern "C" {

// librdkafka is not instrumented, so its atomic reference counts look like races.
const char* __tsan_default_suppressions() {
  // oneTBB's library also clears memory that its own allocator has passed between threads.
  return "race:librdkafka.so\ndeadlock:librdkafka.so\nrace_top:tbb::detail\n"
         "called_from_lib:libtbb.so\n";
}

int thrd_create(thrd_t* thread, thrd_start_t function, void* argument) {
  return status(pthread_create(thread, nullptr, run_thread, new Start{function, argument}));
}

int thrd_join(thrd_t thread, int* result) {
  void* value = nullptr;
  const int error = pthread_join(thread, &value);
  if (result != nullptr) *result = static_cast<int>(reinterpret_cast<std::intptr_t>(value));
  return status(error);
}

void call_once(once_flag* flag, void (*function)()) {
  pthread_once(reinterpret_cast<pthread_once_t*>(flag), function);
}

int mtx_init(mtx_t* mutex, int type) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  if ((type & mtx_recursive) != 0) pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
  return status(pthread_mutex_init(posix(mutex), &attributes));
}
int mtx_lock(mtx_t* mutex) { return status(pthread_mutex_lock(posix(mutex))); }
int mtx_unlock(mtx_t* mutex) { return status(pthread_mutex_unlock(posix(mutex))); }
void mtx_destroy(mtx_t* mutex) { pthread_mutex_destroy(posix(mutex)); }

int cnd_init(cnd_t* condition) { return status(pthread_cond_init(posix(condition), nullptr)); }
int cnd_signal(cnd_t* condition) { return status(pthread_cond_signal(posix(condition))); }
int cnd_broadcast(cnd_t* condition) { return status(pthread_cond_broadcast(posix(condition))); }
int cnd_wait(cnd_t* condition, mtx_t* mutex) {
  return status(pthread_cond_wait(posix(condition), posix(mutex)));
}
int cnd_timedwait(cnd_t* condition, mtx_t* mutex, const timespec* deadline) {
  return status(pthread_cond_timedwait(posix(condition), posix(mutex), deadline));
}
void cnd_destroy(cnd_t* condition) { pthread_cond_destroy(posix(condition)); }

}  // extern "C"

#endif
