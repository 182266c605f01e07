kafka_tool = executable('kafka_tool', 'kafka_tool.cpp', 'admin.cpp',
  dependencies: freshet_core_dep, build_by_default: false)
