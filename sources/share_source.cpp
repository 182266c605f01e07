#include "sources/share_source.h"

#include "engine/team/ledger.h"

namespace freshet {
namespace {

class ShareSource final : public Source {
 public:
  ShareSource(std::shared_ptr<Source> whole, std::size_t block_records, Shard shard)
      : whole_(std::move(whole)),
        block_(block_records),
        begin_(shard.first_of(block_)),
        end_(begin_ + shard.share_of(block_)) {}

  void open(Positions& positions, const Logger& log) override { whole_->open(positions, log); }

  bool read(RecordBatch& batch, std::chrono::milliseconds max_wait) override {
    const std::size_t at = records_ % block_;
    const bool own = at >= begin_ && at < end_;
    RecordBatch& into = own ? batch : passed_;
    into.reset((own ? end_ : at < begin_ ? begin_ : block_) - at);
    const bool more = whole_->read(into, max_wait);
    records_ += into.size();
    if (!own) {
      for (const auto& [stream, position] : passed_.advances()) batch.advance(stream, position);
    }
    if (at + into.size() == block_ || !more) {
      batch.advance(kEndOfBlock, {static_cast<std::int64_t>(records_), ""});
    }
    return more;
  }

  void commit(const Positions& durable) override { whole_->commit(durable); }
  [[nodiscard]] std::optional<std::int64_t> lag() const override { return whole_->lag(); }
  [[nodiscard]] SourceStatus status() const override { return whole_->status(); }

 private:
  std::shared_ptr<Source> whole_;
  std::size_t block_;
  std::size_t begin_;
  std::size_t end_;
  std::uint64_t records_ = 0;
  RecordBatch passed_;  // Those of other ranks.
};

}  // namespace

std::unique_ptr<Source> make_share_source(std::shared_ptr<Source> whole, std::size_t block_records,
                                          Shard shard) {
  return std::make_unique<ShareSource>(std::move(whole), block_records, shard);
}

}  // namespace freshet
