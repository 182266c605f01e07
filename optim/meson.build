library_sources += files(
  'ftrl.cpp',
  'parallel.cpp',
  'schedule.cpp',
  'sdca.cpp',
  'sdca_loss.cpp',
  'sdca_pass.cpp',
  'sdca_problem.cpp',
  'sdca_solver.cpp',
)
