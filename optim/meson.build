library_sources += files(
  'bag_terms.cpp',
  'checks.cpp',
  'ftrl.cpp',
  'initializer.cpp',
  'parallel.cpp',
  'schedule.cpp',
  'sdca.cpp',
  'sdca_loss.cpp',
  'sdca_pass.cpp',
  'sdca_problem.cpp',
  'sdca_solver.cpp',
  'update_rule.cpp',
)
