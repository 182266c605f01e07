library_sources += files(
  'evaluator.cpp',
  'minibatcher.cpp',
  'pipeline.cpp',
  'quality.cpp',
  'recent_quality.cpp',
  'record_batch.cpp',
  'rejection_digest.cpp',
  'stream_clock.cpp',
  'tally.cpp',
  'timekeeper.cpp',
)
