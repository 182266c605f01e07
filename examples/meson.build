# Each uses only the public API, and fails if it has not learned what it should.
ranking_service = executable('ranking_service', 'ranking_service.cpp',
  dependencies: [freshet_dep, dependency('rdkafka++'), dependency('threads')])

self_contained_examples = {}
foreach name : ['custom_source_and_sink', 'matrix_factorisation', 'push_examples']
  self_contained_examples += {name: executable(name, name + '.cpp', dependencies: freshet_dep)}
endforeach
