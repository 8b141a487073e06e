// The k highest and the k lowest instances of each series.
#include "network.hpp"
#include "sieve.hpp"

namespace fracpool {
namespace {

// A network's cost for each instance grows with k, and a sieve has a cost for each series.
bool suits_network(const RankJob& job) {
  const Index k = std::max(job.sides[0].k, job.sides[1].k);
  return k <= 128 && job.length < std::max<Index>(1024, 32 * k);
}

// Rank the bags from `first` on, up to one for which the order does not hold. Returns that one.
template <class Order>
Index rank_from(Index first, const RankJob& job) {
  const auto with = [&](auto&& method) {
    while (first < job.outer && method.run(first)) {
      ++first;
    }
    return first;
  };
  return suits_network(job) ? with(Network<Order>(job)) : with(Sieve<Order>(job));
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
