library_sources += files(
  'ftrl_learner.cpp',
  'ftrl_model.cpp',
  'model.cpp',
)
