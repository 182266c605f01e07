#include "job/live_model.h"

#include "sinks/checkpoint/checkpoint.h"

namespace freshet {

LiveModel::LiveModel(Settings settings, const Checkpoint* checkpoint,
                     const std::optional<Conversion>& conversion, Team* team)
    : settings_(std::move(settings)),
      model_(make_model(settings_, team)),
      header_(settings_.data.header) {
  if (checkpoint == nullptr) return;
  checkpoint->restore(settings_, *model_, conversion);
  note_header(checkpoint->manifest().progress.header);
}

std::string LiveModel::header() const {
  const std::scoped_lock lock(mutex_);
  return header_;
}

void LiveModel::note_header(const std::string& header) {
  if (!settings_.data.with_header || !settings_.data.header.empty()) return;
  const std::scoped_lock lock(mutex_);
  header_ = header;
  ++header_version_;
}

}  // namespace freshet
