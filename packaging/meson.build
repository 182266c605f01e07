# What libfreshet.a needs. They are given as flags and not as required packages, so that a host of
# the shared library needs none of their development files.
private_libraries = ['-lfarmhash', '-lfmt', '-lhwy', '-lisal', '-lleveldb', '-lprometheus-cpp-core',
  '-lprotobuf', '-lrdkafka', '-lsimdjson', '-ltbb', '-lzstd', '-pthread']

import('pkgconfig').generate(
  name: 'Freshet',
  filebase: 'freshet',
  description: 'Streaming training of click and ranking models',
  libraries: ['-L${libdir}', '-lfreshet'],
  libraries_private: private_libraries)

cmake_values = {
  'VERSION': meson.project_version(),
  'ABI_VERSION': abi_version,
  'LIBDIR': get_option('prefix') / get_option('libdir'),
  'INCLUDEDIR': get_option('prefix') / get_option('includedir'),
  'PRIVATE_LIBRARIES': ';'.join(private_libraries),
}
foreach name : ['FreshetConfig.cmake', 'FreshetConfigVersion.cmake']
  configure_file(input: name + '.in', output: name, configuration: cmake_values, format: 'cmake@',
    install_dir: get_option('libdir') / 'cmake/Freshet')
endforeach
