/* One unit of a large C++ program. Nothing in it is global, so it can be linked in many times. */
#include <algorithm>
#include <map>
#include <regex>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

namespace {

template <int Kind> struct Record {
    std::string name;
    int weight;
};

template <int Kind> size_t digest(unsigned seed) {
    std::vector<Record<Kind>> records;
    for (unsigned i = 0; i < 200; i++)
        records.push_back({std::to_string(i * seed % 97), static_cast<int>(i * seed % 89)});
    std::stable_sort(records.begin(), records.end(),
                     [](const auto &a, const auto &b) { return a.weight < b.weight; });

    std::map<int, Record<Kind>> by_weight;
    std::unordered_map<std::string, Record<Kind>> by_name;
    for (const auto &record : records) {
        by_weight[record.weight] = record;
        by_name[record.name] = record;
    }
    return by_weight.size() + by_name.size();
}

size_t work(unsigned seed) {
    std::ostringstream text;
    text << digest<0>(seed) << ' ' << digest<1>(seed) << ' ' << digest<2>(seed);
    return std::regex_match(text.str(), std::regex("([0-9]+ ?)+"));
}

__attribute__((used, section("units"))) size_t (*entry)(unsigned) = work;

} // namespace
