library_sources += files(
  'architectures.cpp',
  'attention.cpp',
  'batch_keys.cpp',
  'dense_layer.cpp',
  'dense_variables.cpp',
  'embeddings.cpp',
  'joining_layers.cpp',
  'linear_steps.cpp',
  'network.cpp',
  'network_model.cpp',
  'normalizing_layers.cpp',
  'pooling.cpp',
  'product.cpp',
  'scattered_rows.cpp',
  'sharded_rows.cpp',
  'table_rows.cpp',
  'unit_layers.cpp',
)

instruction_sets = {'portable': []}
if host_machine.cpu_family() == 'x86_64'
  instruction_sets += {'avx2': ['-mavx2', '-mfma'], 'avx512': ['-mavx512f', '-mavx512dq', '-mfma']}
endif
# Always optimised, so that nothing outside Eigen's namespace is left out of line.
foreach name, flags : instruction_sets
  kernel = static_library('product_' + name, 'product_kernel.cpp',
    cpp_args: flags + ['-DFRESHET_MULTIPLY=multiply_' + name, '-DEigen=FreshetEigen_' + name,
      '-DEIGEN_NO_DEBUG', '-DEIGEN_DONT_PARALLELIZE', '-fno-sanitize=all'] +
      cpp.get_supported_arguments('-Wno-maybe-uninitialized', '-Wno-uninitialized'),
    include_directories: includes, dependencies: eigen, override_options: ['optimization=2'],
    gnu_symbol_visibility: 'inlineshidden', pic: true)
  library_objects += kernel.extract_all_objects(recursive: false)
endforeach
