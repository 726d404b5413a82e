#include "api/request.hpp"

namespace engine {
namespace {

struct ImportParameters {
  std::vector<std::string> folders;
};
BOOST_DESCRIBE_STRUCT(ImportParameters, (), (folders))

}  // namespace

Task<json::value> handle_import(Request& request) {
  const auto parameters = request.as<ImportParameters>();
  const control::Caller caller = request.caller();
  std::vector<fs::path> folders;
  folders.reserve(parameters.folders.size());
  for (const std::string& folder : parameters.folders) folders.push_back(fs::path(caller.directory) / folder);
  const Imported imported = co_await request.backend.importing.import(folders, caller);
  co_return encode(imported);
}

}  // namespace engine
