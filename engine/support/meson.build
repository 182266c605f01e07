library_sources += files(
  'byte_scan.cpp',
  'crc32c.cpp',
  'numbers.cpp',
  'text.cpp',
)
