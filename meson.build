project('freshet', 'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0.0',
  default_options: ['cpp_std=c++20', 'optimization=2', 'debug=false', 'warning_level=2',
    'werror=false'])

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

# A subproject takes its host's build type, and is useless without optimisation.
core_options = ['unity=off']
if meson.is_subproject() and get_option('always_optimize')
  core_options += 'optimization=2'
endif

# The sources are compiled once, here. The program and the tests reach internal symbols through
# this archive, and both libraries are made of its objects.
freshet_core = static_library('freshet_core', library_sources,
  objects: library_objects,
  include_directories: includes,
  dependencies: library_deps,
  override_options: core_options,
  gnu_symbol_visibility: 'inlineshidden',
  pic: true)
freshet_core_dep = declare_dependency(
  link_with: freshet_core, include_directories: includes, dependencies: library_deps)

standalone = not meson.is_subproject()
# Before 1.0, each minor version has an ABI of its own.
version_parts = meson.project_version().split('.')
abi_version = version_parts[0] == '0' ? '0.' + version_parts[1] : version_parts[0]
exports = 'packaging/exports.map'

# It is never unloaded, because protobuf and oneTBB keep pointers into it.
libfreshet = shared_library('freshet',
  link_whole: freshet_core,
  dependencies: library_deps,
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / exports, '-Wl,-z,nodelete'],
  link_depends: exports,
  version: meson.project_version(), soversion: abi_version,
  build_by_default: standalone, install: standalone)
libfreshet_static = static_library('freshet',
  objects: freshet_core.extract_all_objects(recursive: true),
  dependencies: library_deps,
  pic: true, build_by_default: standalone, install: standalone)

# The public headers need C++20. A host on a later standard keeps it.
host_is_older = not standalone and cpp.get_define('__cplusplus').version_compare('<202002')
freshet_dep = declare_dependency(
  link_with: get_option('default_library') == 'static' ? libfreshet_static : libfreshet,
  include_directories: public_includes,
  compile_args: host_is_older ? ['-std=gnu++20'] : [])
meson.override_dependency('freshet', freshet_dep)

if not standalone
  subdir_done()
endif

# Only the program links MPI, and only its C interface.
mpi = dependency('ompi-c', required: get_option('mpi'), include_type: 'system')
program_sources += mpi.found() ? 'job/cli/mpi_team.cpp' : 'job/cli/without_mpi.cpp'
freshet = executable('freshet', program_sources,
  cpp_args: '-DOMPI_SKIP_MPICXX',
  dependencies: [freshet_core_dep, dependency('CLI11'), mpi], install: true)
install_subdir('include/freshet', install_dir: get_option('includedir'))
subdir('packaging')

if get_option('tests')
  subdir('examples')
  subdir('tests')
endif
