#include "control/store/store.hpp"

#include <cerrno>
#include <tuple>

#include <fmt/format.h>
#include <unistd.h>

#include "control/store/disk.hpp"
#include "control/store/sqlite.hpp"
#include "io/files.hpp"
#include "wire/json.hpp"

namespace outcall::control {
namespace {

constexpr std::size_t kStoreFormat = 1;
// Beside its key, a row holds JSON.
constexpr std::string_view kStoreTables =
    "CREATE TABLE runs (container_id TEXT PRIMARY KEY, settings TEXT NOT NULL,"
    " secrets TEXT NOT NULL);"
    "CREATE TABLE secrets (name TEXT PRIMARY KEY, secret TEXT NOT NULL);"
    "CREATE TABLE keys (name TEXT PRIMARY KEY, value TEXT NOT NULL);"
    "CREATE TABLE projects (path TEXT PRIMARY KEY, project TEXT NOT NULL);"
    "CREATE TABLE requests (id TEXT PRIMARY KEY, request TEXT NOT NULL);"
    "CREATE TABLE approvals (id TEXT PRIMARY KEY, approval TEXT NOT NULL);"
    "CREATE TABLE counters (name TEXT PRIMARY KEY, value TEXT NOT NULL);";

class StoreFile {
 public:
  using Row = std::vector<std::string>;

  static Result<StoreFile> open(const std::filesystem::path& path, Sqlite::Mode mode) {
    Sqlite file(path, mode);
    // A value that is replaced or removed leaves the file, and no power cut brings it back.
    file.script("PRAGMA secure_delete = ON; PRAGMA synchronous = EXTRA");
    if (!file.status()) return fail(file.status());
    return StoreFile(std::move(file));
  }

  Result<> change(const char* sql, const Row& parameters) {
    file_.run_with(sql, std::vector<Sqlite::Value>(parameters.begin(), parameters.end()), nullptr);
    return file_.take_status();
  }

  Result<std::string> value(const char* sql) {
    std::string text;
    file_.run(sql, {}, [&](const Sqlite::Row& row) { text = row.text(0); });
    return file_.take_status().transform([&] { return text; });
  }

  // Adds the rows, each a key and a value's JSON, to `items`.
  template <class T>
  Result<> read(const char* sql, std::map<std::string, T>& items) {
    Result<> parsed;
    file_.run(sql, {}, [&](const Sqlite::Row& row) {
      auto item = wire::parse_body<T>(row.text(1));
      if (item) items.emplace(row.text(0), std::move(*item));
      if (!item) parsed = fail(Fault::Internal, "it is damaged: {}", item.error().message);
    });
    return file_.take_status().and_then([&] { return parsed; });
  }

  // After a failure, only closing the file rolls back.
  Result<> transact(const std::string& statements) {
    file_.script(fmt::format("BEGIN IMMEDIATE; {} COMMIT;", statements));
    return file_.status();
  }

 private:
  explicit StoreFile(Sqlite file) : file_(std::move(file)) {}

  Sqlite file_;
};

}  // namespace

struct Store::State {
  std::filesystem::path path;
  std::optional<StoreFile> file;  // Absent until it is private and of the present format.
  std::size_t format = 0;
  std::map<std::string, wire::RunSettings> runs;
  std::map<std::string, std::vector<HeldSecret>> held;
  SecretsByName secrets;
  std::map<std::string, std::string> keys;
  std::map<std::string, StoredProject> projects;
  std::map<std::string, wire::RuleRequest> requests;
  std::map<std::string, wire::Question> approvals;
  std::map<std::string, std::uint64_t> counters;
  std::uint64_t last_question = 0;
  std::optional<std::string> warning;

  Result<> load() {
    auto opened = StoreFile::open(path, Sqlite::Mode::AsFound);
    if (!opened) return fail(opened);
    const auto version = opened->value("PRAGMA user_version");
    if (!version) return fail(version);
    if (*version == "0" && opened->value("SELECT count(*) FROM sqlite_master") == "0") return {};
    format = parse_number<std::size_t>(*version).value_or(0);
    if (format == 0) return fail(Fault::Internal, "it is another program's database");
    if (format > kStoreFormat) {
      return fail(Fault::Internal,
                  "it has format {}, from a newer Outcall; this version reads up to format {}",
                  format, kStoreFormat);
    }
    if (opened->value("PRAGMA quick_check") != "ok") return fail(Fault::Internal, "it is damaged");
    auto loaded = opened->read("SELECT container_id, settings FROM runs", runs);
    if (loaded) loaded = opened->read("SELECT container_id, secrets FROM runs", held);
    if (loaded) loaded = opened->read("SELECT name, secret FROM secrets", secrets);
    if (loaded) loaded = opened->read("SELECT name, value FROM keys", keys);
    if (loaded) loaded = opened->read("SELECT path, project FROM projects", projects);
    if (loaded) loaded = opened->read("SELECT id, approval FROM approvals", approvals);
    if (loaded) loaded = opened->read("SELECT name, value FROM counters", counters);
    if (loaded) loaded = opened->read("SELECT id, request FROM requests", requests);
    return loaded;
  }

  Result<> ensure_file() {
    if (file) return {};
    auto opened = StoreFile::open(path, Sqlite::Mode::Write);
    if (!opened) return fail(opened);
    if (format == 0) {
      auto made =
          opened->transact(fmt::format("{} PRAGMA user_version = {};", kStoreTables, kStoreFormat));
      if (!made) return made;
    }
    file = std::move(*opened);
    return {};
  }

  // Keeps `warning` in step with the latest attempt to write.
  Result<> noted(const Result<>& written) {
    warning.reset();
    if (written) return {};
    auto failure = fail(Fault::Internal, "cannot write the store {}: {}", path.string(),
                        written.error().message);
    // The disk's own state is read afresh each time, so that its warning goes when it is mended.
    if (!disk_problem(path.parent_path())) warning = failure.error().message;
    return failure;
  }

  Result<> change(const char* sql, const StoreFile::Row& parameters) {
    return noted(ensure_file().and_then([&] { return file->change(sql, parameters); }));
  }

  // These change `copy` only if the file has taken the change.
  template <class Value>
  Result<> put(const char* sql, std::map<std::string, Value>& copy, const std::string& key,
               const Value& value) {
    auto written = change(sql, {key, wire::serialize(wire::to_json(value))});
    if (written) copy[key] = value;
    return written;
  }
  template <class Value>
  Result<> remove(const char* sql, std::map<std::string, Value>& copy, const std::string& key) {
    if (!copy.contains(key)) return {};
    auto written = change(sql, {key});
    if (written) copy.erase(key);
    return written;
  }
};

Store::Store(std::unique_ptr<State> state) : state_(std::move(state)) {}
Store::~Store() = default;

Result<std::unique_ptr<Store>> Store::open(const std::filesystem::path& state_dir) {
  auto state = std::make_unique<State>();
  state->path = state_dir / "store.db";
  // Only a store that is surely absent is an empty one: a container must not lose its --only.
  if (::access(state->path.c_str(), F_OK) == 0 || errno != ENOENT) {
    if (const auto loaded = state->load(); !loaded) {
      return fail(Fault::Internal, "cannot open the store {}: {}", state->path.string(),
                  loaded.error().message);
    }
  }
  // A store that cannot be written is only a warning, until there is something to store.
  std::ignore = state->noted(state->ensure_file());
  return std::unique_ptr<Store>(new Store(std::move(state)));
}

const std::map<std::string, wire::RunSettings>& Store::runs() const {
  return state_->runs;
}

const std::vector<HeldSecret>& Store::secrets_of(const std::string& container_id) const {
  static const std::vector<HeldSecret> none;
  const auto found = state_->held.find(container_id);
  return found != state_->held.end() ? found->second : none;
}

Result<> Store::put_run(const std::string& container_id, const wire::RunSettings& run,
                        const std::vector<HeldSecret>& secrets) {
  auto written = state_->change(
      "INSERT OR REPLACE INTO runs VALUES (?, ?, ?)",
      {container_id, wire::serialize(wire::to_json(run)), wire::serialize(wire::to_json(secrets))});
  if (!written) return written;
  state_->runs[container_id] = run;
  state_->held[container_id] = secrets;
  return {};
}

Result<> Store::remove_run(const std::string& container_id) {
  // The caller's string may be the key that is about to go.
  const StoreFile::Row key{container_id};
  if (state_->runs.erase(key[0]) == 0) return {};
  state_->held.erase(key[0]);
  return state_->change("DELETE FROM runs WHERE container_id = ?", key);
}

const SecretsByName& Store::secrets() const {
  return state_->secrets;
}

Result<> Store::put_secret(const std::string& name, const Secret& secret) {
  return state_->put("INSERT OR REPLACE INTO secrets VALUES (?, ?)", state_->secrets, name, secret);
}

Result<> Store::remove_secret(const std::string& name) {
  return state_->remove("DELETE FROM secrets WHERE name = ?", state_->secrets, name);
}

Result<std::string> Store::placeholder_key() {
  const std::string name = "placeholder";
  if (state_->keys.contains(name)) return state_->keys[name];
  const std::string key = io::random_hex(kKeyBytes);
  return state_
      ->change("INSERT INTO keys VALUES (?, ?)", {name, wire::serialize(wire::to_json(key))})
      .transform([&] { return state_->keys[name] = key; });
}

const std::map<std::string, StoredProject>& Store::projects() const {
  return state_->projects;
}

Result<> Store::put_project(const std::string& path, const StoredProject& project) {
  return state_->put("INSERT OR REPLACE INTO projects VALUES (?, ?)", state_->projects, path,
                     project);
}

Result<> Store::remove_project(const std::string& path) {
  return state_->remove("DELETE FROM projects WHERE path = ?", state_->projects, path);
}

const std::map<std::string, wire::RuleRequest>& Store::requests() const {
  return state_->requests;
}

Result<> Store::put_request(const wire::RuleRequest& request) {
  return state_->put("INSERT OR REPLACE INTO requests VALUES (?, ?)", state_->requests, request.id,
                     request);
}

Result<> Store::remove_requests(const std::vector<std::string>& ids) {
  if (ids.empty()) return {};
  auto written = state_->change("DELETE FROM requests WHERE id IN (SELECT value FROM json_each(?))",
                                {wire::serialize(wire::to_json(ids))});
  if (!written) return written;
  for (const std::string& id : ids) state_->requests.erase(id);
  return {};
}

const std::map<std::string, wire::Question>& Store::approvals() const {
  return state_->approvals;
}

Result<> Store::put_approval(const wire::Question& approved) {
  return state_->put("INSERT INTO approvals VALUES (?, ?)", state_->approvals, approved.id,
                     approved);
}

Result<> Store::remove_approval(const std::string& id) {
  return state_->remove("DELETE FROM approvals WHERE id = ?", state_->approvals, id);
}

// Numbers are reserved in blocks, so that an agent cannot make each question cost a write.
std::uint64_t Store::take_question_number() {
  constexpr std::uint64_t kBlock = 100;
  std::uint64_t& reserved = state_->counters["question"];
  std::uint64_t& last = state_->last_question;
  if (last != 0 && last < reserved) return ++last;
  last = reserved;
  if (!state_->change("INSERT OR REPLACE INTO counters VALUES ('question', ?)",
                      {std::to_string(last + kBlock)})) {
    // The clock is ahead of any number that an earlier run can have given.
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    last = std::max<std::uint64_t>(last, now / std::chrono::milliseconds(1));
  }
  reserved = last + kBlock;
  return ++last;
}

std::uint64_t Store::last_question_number() const {
  return state_->last_question != 0 ? state_->last_question : state_->counters["question"];
}

std::vector<std::string> Store::warnings() const {
  if (const auto problem = disk_problem(state_->path.parent_path())) return {*problem};
  if (!state_->warning) return {};
  return {*state_->warning};
}

}  // namespace outcall::control
