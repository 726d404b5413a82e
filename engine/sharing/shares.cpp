#include "sharing/shares.hpp"

#include "experiment/key_checker.hpp"
#include "text/codec.hpp"

namespace engine::sharing {

Shares read_shares(const fs::path& file) {
  using enum KeyType;
  const Key keys{.type = table,
                 .children = {{"most_gpu_memory", size, "", "", "(0, inf)"},
                              {"most_host_memory", size, "", "", "(0, inf)"},
                              {.name = "shares",
                               .type = map,
                               .default_value = "{}",
                               .children = {{.type = number, .range = "[0.001, 1000]"}}}}};
  const Document document = read_document(file);
  KeyChecker checker(document);
  const json::value tree = checker.check(document.tree, keys, "");
  checker.throw_problems();

  const auto size_at = [&](const char* key) -> std::optional<Bytes> {
    if (member(tree, key).is_null()) return std::nullopt;
    return Bytes(static_cast<uint64_t>(quantity_of(member(tree, key))));
  };
  return {decoded<std::map<std::string, double>>(member(tree, "shares")), size_at("most_gpu_memory"),
          size_at("most_host_memory")};
}

}  // namespace engine::sharing
