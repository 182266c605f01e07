library_sources += files(
  'ftrl_learner.cpp',
  'ftrl_model.cpp',
  'model.cpp',
  'sdca_model.cpp',
  'sdca_weights.cpp',
  'sdca_window.cpp',
)
