library_sources += files(
  'config.cpp',
  'inputs.cpp',
  'job.cpp',
  'live_model.cpp',
  'predictor.cpp',
  'restart.cpp',
  'scoring.cpp',
  'trainer.cpp',
)
program_sources = files(
  'cli/click_stream.cpp',
  'cli/console.cpp',
  'cli/demo.cpp',
  'cli/features.cpp',
  'cli/inspect.cpp',
  'cli/main.cpp',
  'cli/train.cpp',
)
