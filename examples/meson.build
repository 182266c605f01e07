ranking_service = executable('ranking_service', 'ranking_service.cpp',
  dependencies: [freshet_dep, dependency('threads')])
