library_sources += files('channels.cpp', 'follower.cpp', 'model_copy.cpp', 'replica.cpp')
program_sources += files('../cli/serve.cpp')
