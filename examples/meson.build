ranking_service = executable('ranking_service', 'ranking_service.cpp',
  dependencies: [freshet_dep, dependency('threads')])

matrix_factorisation = executable('matrix_factorisation', 'matrix_factorisation.cpp',
  dependencies: freshet_dep)
test('matrix_factorisation', matrix_factorisation, suite: 'system')
