library_sources += files(
  'config.cpp',
  'embedding_table.cpp',
  'inputs.cpp',
  'job.cpp',
  'live_model.cpp',
  'outputs.cpp',
  'predictor.cpp',
  'restart.cpp',
  'scoring.cpp',
  'table_checkpoint.cpp',
  'trainer.cpp',
)
program_sources = files(
  'cli/click_stream.cpp',
  'cli/console.cpp',
  'cli/demo.cpp',
  'cli/features.cpp',
  'cli/init/column_guess.cpp',
  'cli/init/init.cpp',
  'cli/init/label_guess.cpp',
  'cli/init/sample.cpp',
  'cli/inspect.cpp',
  'cli/main.cpp',
  'cli/train.cpp',
)
subdir('http')
subdir('replica')
