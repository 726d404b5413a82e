#include "store/finding.hpp"

#include <charconv>

#include "run/error.hpp"
#include "store/reading.hpp"
#include "text/format.hpp"
#include "text/nearest.hpp"

namespace engine::finding {
namespace {

constexpr size_t most_words = 16;
constexpr size_t longest_search = 4000;
constexpr std::string_view tag_prefix = "tag:";

/// The values of a statement that is being put together.
struct Bindings {
  std::vector<Sqlite::Value> values;

  std::string operator()(Sqlite::Value value) {
    values.push_back(std::move(value));
    return fmt("?{}", values.size());
  }
};

bool is_number(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), std::to_address(text.end()), number);
  return error == std::errc() && end == std::to_address(text.end());
}

/// "val_loss<0.3" or "units=64": true of a metric or a parameter that has that name, or whose path ends with it. A
/// metric counts at its best epoch as well as at its last.
std::string comparison(const std::string& word, Bindings& bind) {
  const size_t at = word.find_first_of("<>=");
  if (at == 0 || at >= word.size() - 1) return "";
  const std::string relation = word.substr(at, word[at] != '=' && word[at + 1] == '=' ? 2 : 1);
  const std::string operand = word.substr(at + relation.size());
  if (relation != "=" && !is_number(operand)) return "";
  const std::string test =
      is_number(operand)
          ? fmt("type IN ('integer', 'real') AND value {} CAST({} AS REAL)", relation, bind(operand))
          : fmt("iif(type IN ('true', 'false'), type, CAST(value AS TEXT)) {} {}", relation, bind(operand));
  const std::string name = bind("." + word.substr(0, at));
  const auto in = [&](const char* table) {
    return fmt(
        " OR EXISTS (SELECT 1 FROM json_each(record, '$.{0}') WHERE substr('.' || key, -length({1})) = {1} AND {2})",
        table, name, test);
  };
  return in("metrics") + in("best.metrics") + in("params");
}

std::string matching(const std::string& word, Bindings& bind) {
  if (lowercase(word).starts_with(tag_prefix))
    return fmt("EXISTS (SELECT 1 FROM json_each(tags) WHERE lower(value) = {})",
               bind(lowercase(word.substr(tag_prefix.size()))));
  if (const std::string point = word.substr(std::min(word.find_first_of("0123456789"), word.size()));
      is_number(point) &&
      std::ranges::count(std::array{"trial", "trial:"}, lowercase(word.substr(0, word.size() - point.size()))) > 0)
    return fmt("(sweep IS NOT NULL AND record ->> '$.trial.point' = CAST({} AS INTEGER) OR lower(name) = {})",
               bind(point), bind(lowercase(word)));
  const std::string text = bind(lowercase(word));
  if (lowercase(word) == "diverged")
    return fmt("(record ->> '$.reason' = 'nan' OR record ->> '$.diverged' != '' OR instr(lower(name || tags), {}))",
               text);
  // Or s3 would bring every run called layers3.
  if (word.starts_with('s') && word.size() > 1 && word.find_first_not_of("0123456789", 1) == std::string::npos)
    return fmt("('s' || sweep = {0} OR lower(name) = {0})", text);
  return fmt(
      "(CAST(id AS TEXT) = {0} OR state = {0} OR instr(lower(name), {0}) OR"
      " instr(lower(tags || json_extract(record, '$.params', '$.devices', '$.reason', '$.note')), {0}){1})",
      text, comparison(word, bind));
}

/// Spaces divide words, except between quotes and around a comparison's sign.
std::vector<std::string> words_of(const std::string& search) {
  std::vector<std::string> words;
  const auto is_sign = [](char letter) { return letter == '<' || letter == '>' || letter == '='; };
  bool is_quoted = false;
  bool is_between = true;
  for (const char letter : search) {
    if (letter == '"') {
      is_quoted = !is_quoted;
    } else if (letter == ' ' && !is_quoted) {
      is_between = true;
    } else {
      const std::string last = words.empty() ? "" : lowercase(words.back());
      const bool is_trials_number = (last == "trial" || last == "trial:") && letter >= '0' && letter <= '9';
      const bool goes_on = !last.empty() && (!is_between || is_sign(letter) || is_sign(last.back()) ||
                                             last == tag_prefix || is_trials_number);
      (goes_on ? words.back() : words.emplace_back()) += letter;
      is_between = false;
    }
  }
  return words;
}

std::string conditions(const Query& query, Bindings& bind) {
  std::vector<std::string> all{"true"};
  if (query.after != RunId{}) all.push_back("id > " + bind(number(query.after)));
  // With a plus, so that it walks the ids and does not sort all that are in the state.
  if (query.state && !query.counts) all.push_back("+state = " + bind(label(*query.state)));
  if (query.sweep) all.push_back("sweep = " + bind(number(*query.sweep)));
  if (query.tag) all.push_back(fmt("EXISTS (SELECT 1 FROM json_each(tags) WHERE value = {})", bind(*query.tag)));
  if (!query.ids.is_null())
    all.push_back(fmt("id IN (SELECT value FROM json_each({}))", bind(dump_json(query.ids.as_array()))));
  if (query.search.size() > longest_search)
    throw UsageError(fmt("a search can have {} bytes at most.", longest_search));
  const auto words = words_of(query.search);
  if (words.size() > most_words) throw UsageError(fmt("a search can have {} words at most.", most_words));
  for (const std::string& word : words) all.push_back(matching(word, bind));
  return join(all, " AND ");
}

std::string sort_value(const std::string& key, Bindings& bind) {
  static const std::map<std::string, std::string> plain{
      {"id", "id"},
      {"name", "lower(name)"},
      {"state", "CASE state WHEN 'running' THEN 0 WHEN 'queued' THEN 1 WHEN 'paused' THEN 2 ELSE 1e17 - ended_at END"},
      {"epoch", "record ->> 'epoch'"},
      {"seconds", "record ->> 'seconds'"},
      {"memory", "record ->> '$.memory.peak.device'"},
      {"best", "(SELECT value FROM json_each(record, '$.best.metrics') WHERE key = record ->> 'monitor')"}};
  if (plain.contains(key)) return plain.at(key);
  for (const std::string table : {"metrics", "params"}) {
    if (key.starts_with(table + "."))
      return fmt("(SELECT value FROM json_each(record, '$.{}') WHERE key = {})", table,
                 bind(key.substr(table.size() + 1)));
  }
  std::vector<std::string> keys{"metrics.NAME", "params.KEY"};
  for (const auto& [known, value] : plain) keys.push_back(known);
  throw UsageError(fmt("runs cannot be sorted by '{}'.{}", key, suggest(key, keys)));
}

}  // namespace

Page runs(Sqlite& sqlite, const Query& query) {
  Bindings bind;
  const std::string where = conditions(query, bind);
  const std::string order = fmt("{} {} NULLS LAST", sort_value(query.sort, bind), query.descending ? "DESC" : "ASC");
  // One pass both counts and orders, and only the page's records are decoded.
  Page page;
  std::vector<int64_t> ids;
  int64_t passed = 0;
  const std::string most = bind(query.counts ? -1 : query.offset + query.limit);
  sqlite.run(fmt("SELECT id, state FROM runs WHERE {} ORDER BY {}, id LIMIT {}", where, order, most), bind.values,
             [&](const Sqlite::Row& row) {
               const auto state = decoded<State>(json::value(row.text(1)));
               ++page.counts[state];
               if (query.state.value_or(state) == state && passed++ >= query.offset && std::ssize(ids) < query.limit)
                 ids.push_back(row.integer(0));
             });
  for (const int64_t id : ids) {
    sqlite.run("SELECT record FROM runs WHERE id = ?", {id},
               [&](const Sqlite::Row& row) { page.runs.push_back(read_record<RunRecord>(sqlite, row.text(0))); });
  }
  return page;
}

std::vector<SweepRecord> sweeps(Sqlite& sqlite, int64_t offset, int64_t limit) {
  return read_records<SweepRecord>(sqlite, "SELECT record FROM sweeps ORDER BY id DESC LIMIT ? OFFSET ?",
                                   {limit, offset});
}

int64_t points_under_way(Sqlite& sqlite, SweepId sweep) {
  return sqlite
      .integer(
          "SELECT count(DISTINCT record ->> '$.trial.point') FROM runs INDEXED BY runs_by_state"
          " WHERE state IN ('queued', 'running', 'paused') AND sweep = ?",
          {number(sweep)})
      .value_or(0);
}

int64_t count_sweeps(Sqlite& sqlite) { return sqlite.integer("SELECT count(*) FROM sweeps").value_or(0); }

}  // namespace engine::finding
