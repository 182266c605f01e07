#pragma once

// A directory as a channel: a file for each recent delta, and one with the latest heartbeat.

#include <filesystem>
#include <memory>

#include "sinks/deltas/channel.h"

namespace freshet {

// It creates the directory when it first writes, and removes old deltas, but no other file.
std::unique_ptr<DeltaWriter> make_directory_writer(std::filesystem::path dir);
std::unique_ptr<DeltaReader> make_directory_reader(std::filesystem::path dir);

}  // namespace freshet
