library_sources += files(
  'bag_terms.cpp',
  'checks.cpp',
  'ftrl.cpp',
  'initializer.cpp',
  'schedule.cpp',
  'sdca.cpp',
  'sdca_loss.cpp',
  'sdca_pass.cpp',
  'sdca_problem.cpp',
  'sdca_solver.cpp',
  'update_rule.cpp',
)

# ThreadSanitizer takes the bookkeeping of oneTBB's loops for races. So they are inlined where it
# does not look, and it is told when a task changes hands.
under_tsan = get_option('b_sanitize') == 'thread'
parallel = static_library('parallel', 'parallel.cpp',
  cpp_args: under_tsan ? ['-fno-sanitize=thread', '-DFRESHET_UNDER_TSAN'] : [],
  include_directories: includes, dependencies: library_deps, override_options: ['optimization=2'],
  gnu_symbol_visibility: 'inlineshidden', pic: true)
library_objects += parallel.extract_all_objects(recursive: false)
