#pragma once

#include <boost/sort/insert_sort/insert_sort.hpp>
#include <vector>

namespace trpc::ctl {

// For short lists. std::stable_sort of GCC 12's library draws a deprecation warning from Clang 19.
template <typename Item, typename Key>
void StableSort(std::vector<Item>& items, Key key) {
  boost::sort::insert_sort(items.begin(), items.end(),
                           [&key](const Item& left, const Item& right) { return key(left) < key(right); });
}

}  // namespace trpc::ctl
