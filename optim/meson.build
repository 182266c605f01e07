library_sources += files(
  'ftrl.cpp',
)
