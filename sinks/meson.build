subdir('bundle')
