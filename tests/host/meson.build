check_surface = find_program('check-surface')
test('exports', check_surface, args: ['exports', libfreshet], suite: 'host')
test('headers', check_surface, args: ['headers', cpp.cmd_array()], suite: 'host', timeout: 300)
test('layers', check_surface, args: 'layers', suite: 'host')

# A host's own schema, with the file name and a message name of Freshet's.
host_messages = custom_target(input: 'config.proto', output: ['config.pb.cc', 'config.pb.h'],
  command: [find_program('protoc'), '--proto_path=@CURRENT_SOURCE_DIR@', '--cpp_out=@OUTDIR@', '@INPUT@'])

# A program of its own, so that no other test has touched the process first.
process_tests = executable('process_tests', 'process_test.cpp', host_messages,
  link_with: test_support, dependencies: test_deps, override_options: test_options,
  build_by_default: false)
test('process', process_tests, suite: 'host', timeout: 300)

test('ranking_service', find_program('with-topic'), args: ranking_service, suite: 'examples',
  timeout: 300)
foreach name, example : self_contained_examples
  test(name, example, suite: 'examples', timeout: 300)
endforeach
