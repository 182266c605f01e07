page = configuration_data()
foreach kind : ['html', 'css', 'js']
  page.set(kind, import('fs').read('page/page.' + kind))
endforeach

library_sources += configure_file(input: 'page.cpp.in', output: 'page.cpp', configuration: page)
library_sources += files(
  'access.cpp',
  'endpoint.cpp',
  'json_answers.cpp',
  'predict_route.cpp',
  'printable.cpp',
  'prometheus_text.cpp',
  'server.cpp',
)
program_sources += files('../cli/listening.cpp')
