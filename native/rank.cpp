// The k highest and the k lowest instances of each series.
#include "network.hpp"
#include "sieve.hpp"

namespace fracpool {
namespace {

constexpr Index kDeepestNetwork = 16;

// Rank the bags from `first` on, up to one for which the order does not hold. Returns that one.
template <class Order>
Index rank_from(Index first, const RankJob& job) {
  const auto with = [&](auto&& method) {
    while (first < job.outer && method.run(first)) {
      ++first;
    }
    return first;
  };
  const bool shallow = std::max(job.sides[0].k, job.sides[1].k) <= kDeepestNetwork;
  return shallow ? with(Network<Order>(job)) : with(Sieve<Order>(job));
}

}  // namespace

void rank(const RankJob& job) {
  for_type(job.in, [&](auto bits, auto is_float) {
    using Bits = decltype(bits);
    const Index done =
        may_be_plain(job.in) ? rank_from<Plain<Bits, is_float, Wide<Bits>>>(0, job) : 0;
    if (done < job.outer) {
      rank_from<General<Bits, is_float>>(done, job);
    }
  });
}

}  // namespace fracpool
