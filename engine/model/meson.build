library_sources += files(
  'ftrl_learner.cpp',
  'ftrl_model.cpp',
  'label_scale.cpp',
  'lane_head.cpp',
  'lane_learner.cpp',
  'lane_mixer.cpp',
  'lane_model.cpp',
  'lane_pinning.cpp',
  'model.cpp',
  'sdca_model.cpp',
  'sdca_weights.cpp',
  'sdca_window.cpp',
)
