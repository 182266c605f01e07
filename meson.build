project('freshet', 'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0.0',
  default_options: ['cpp_std=c++20', 'optimization=2', 'debug=false', 'warning_level=2'])

cpp = meson.get_compiler('cpp')
# Fused multiply-adds would make a model's bits depend on the instruction set. The tables view
# raw pages as entries and rows, which strict aliasing forbids.
add_project_arguments('-ffp-contract=off', '-fno-strict-aliasing', '-DFRESHET_VERSION="@0@"'.format(meson.project_version()),
  language: 'cpp')
# Lets a prefetch claim memory for writing. Old processors take the instruction as a no-op.
add_project_arguments(cpp.get_supported_arguments('-mprfchw'), language: 'cpp')

public_includes = include_directories('include')
includes = [include_directories('.'), public_includes]

eigen = dependency('eigen3', include_type: 'system')
library_deps = [
  dependency('boost', version: '>=1.81', include_type: 'system'),
  eigen,
  dependency('fmt'),
  dependency('libhwy'),
  dependency('libisal'),
  dependency('libzstd'),
  dependency('nlohmann_json'),
  dependency('prometheus-cpp-core'),
  dependency('protobuf'),
  dependency('rdkafka', version: '>=2.0.2'),
  dependency('simdjson'),
  dependency('tbb'),
  dependency('threads'),
  cpp.find_library('farmhash'),
  cpp.find_library('leveldb'),
]

protoc = [find_program('protoc'), '--proto_path=' + meson.current_source_dir(),
  '--cpp_out=' + meson.current_build_dir()]

library_sources = []
library_objects = []
subdir('optim')
subdir('engine')
subdir('sinks')
subdir('sources')
subdir('job')

# The program and the tests reach internal symbols through this archive.
freshet_core = static_library('freshet_core', library_sources,
  objects: library_objects,
  include_directories: includes,
  dependencies: library_deps,
  gnu_symbol_visibility: 'inlineshidden',
  pic: true)
freshet_core_dep = declare_dependency(
  link_with: freshet_core, include_directories: includes, dependencies: library_deps)

libfreshet = library('freshet', link_whole: freshet_core, dependencies: library_deps)
freshet_dep = declare_dependency(link_with: libfreshet, include_directories: public_includes)

freshet = executable('freshet', program_sources,
  dependencies: [freshet_core_dep, dependency('CLI11')])

subdir('examples')

if get_option('tests')
  subdir('tests')
endif
