#include "policy/yaml.hpp"

#include <algorithm>
#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include <yaml.h>

#include "core/text.hpp"

namespace outcall::policy::yaml {
namespace {

// A rule file needs five levels.
constexpr int kMaxNesting = 32;

std::string_view view_of(const yaml_char_t* text) {
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

Position position_at(const yaml_mark_t& mark) {
  return {static_cast<std::uint32_t>(mark.line), static_cast<std::uint32_t>(mark.column)};
}

bool is_null_word(std::string_view text) {
  return text.empty() || text == "~" || text == "null" || text == "Null" || text == "NULL";
}

class TreeBuilder {
 public:
  TreeBuilder(const Source& source, cel::Arena& arena, Budget& budget, Report& report)
      : source_(source), arena_(arena), budget_(budget), report_(report) {
    if (yaml_parser_initialize(&parser_) == 0) throw std::bad_alloc();
    yaml_parser_set_encoding(&parser_, YAML_UTF8_ENCODING);
    yaml_parser_set_input_string(&parser_,
                                 reinterpret_cast<const unsigned char*>(source.text().data()),
                                 source.text().size());
  }
  TreeBuilder(const TreeBuilder&) = delete;
  TreeBuilder& operator=(const TreeBuilder&) = delete;
  ~TreeBuilder() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  const Node* document() {
    if (!spend(source_.text().size(), {})) return nullptr;
    const Node* root = &arena_.keep(Node{});
    if (!advance()) return nullptr;
    while (advance()) {
      if (event_.type == YAML_STREAM_END_EVENT) return root;
      const Node* next = advance() ? node(0) : nullptr;
      if (next == nullptr || !advance()) break;
      if (next->kind == Kind::Null) continue;
      if (root->kind != Kind::Null) {
        return refuse(next->at, "the file may hold only one YAML document; move or remove this");
      }
      root = next;
    }
    return nullptr;
  }

 private:
  struct Anchored {
    const Node* node = nullptr;
    std::size_t size = 0;  // With aliases expanded.
  };

  const Node* refuse(Position at, std::string_view message) {
    report_.error(source_, at, message);
    return nullptr;
  }

  bool spend(std::size_t size, Position at) {
    if (size > budget_.left) {
      refuse(at, fmt::format("there is over {} of YAML, with aliases expanded", budget_.limit));
      return false;
    }
    budget_.left -= size;
    return true;
  }

  bool advance() {
    // The end of a block has no text of its own.
    const bool has_text = event_.end_mark.index > event_.start_mark.index;
    const Position last_end = position_at(event_.end_mark);
    yaml_event_delete(&event_);
    if (yaml_parser_parse(&parser_, &event_) != 0) return true;
    if (parser_.error == YAML_MEMORY_ERROR) throw std::bad_alloc();
    if (parser_.error == YAML_READER_ERROR) {
      refuse(source_.position_of(parser_.problem_offset),
             fmt::format("bad YAML: {}; the file must be UTF-8 text", parser_.problem));
    } else if (has_text && runs_on(last_end)) {
      refuse(last_end,
             "bad YAML: the value ends with this quote or bracket, but the line goes on; put the "
             "whole of a condition in single quotes, or on the lines below `condition: |`");
    } else {
      refuse_syntax();
    }
    return false;
  }

  // As in `condition: "x-env" in http.headers`.
  bool runs_on(Position end) const {
    const std::string_view text = source_.text();
    const std::size_t at = source_.offset_of(end);
    const std::size_t next = text.find_first_not_of(" \t", at);
    return at > 0 && next != std::string_view::npos &&
           std::string_view("\"']}").contains(text[at - 1]) &&
           !std::string_view(":,]}#\r\n").contains(text[next]);
  }

  void refuse_syntax() {
    const std::string_view context = parser_.context == nullptr ? "" : parser_.context;
    const std::string_view problem = parser_.problem;
    const Position start = position_at(parser_.context_mark);
    const Position at = position_at(parser_.problem_mark);
    if (context.ends_with("an alias")) {
      refuse(start, "bad YAML: * starts an alias; quote the value, as in \"*.example.org\"");
    } else if (context.ends_with("a tag")) {
      refuse_tag(start);
    } else if (context.ends_with("quoted scalar") && problem.starts_with("found unexpected")) {
      refuse(start, "bad YAML: this quote is never closed");
    } else if (context.ends_with("simple key")) {
      refuse(start, "bad YAML: expected a key, a colon and a space here");
    } else if (problem.starts_with("mapping values")) {
      refuse(at, "bad YAML: \": \" cannot stand here; check the indentation, or quote the value");
    } else if (source_.text().substr(source_.offset_of(at)).starts_with('\t')) {
      refuse(at, "bad YAML: indent with spaces, not tabs");
    } else if (context.empty()) {
      refuse(at, fmt::format("bad YAML: {}", problem));
    } else {
      refuse(at, fmt::format("bad YAML: {} {} from line {}", problem, context, start.line + 1));
    }
  }

  // YAML would drop the start of `condition: !$trusted && ...` and leave the rest to be judged.
  const Node* refuse_tag(Position at) {
    return refuse(at, "bad YAML: ! starts a tag; put a condition that starts with ! in quotes");
  }

  // Reads the node that starts at the current event, and stops on its last event.
  const Node* node(int depth) {
    const Position at = position_at(event_.start_mark);
    if (event_.type == YAML_ALIAS_EVENT) return alias(at);
    if (depth > kMaxNesting) return refuse(at, "the YAML is nested more than 32 levels deep");

    const auto [anchor_view, tag] = properties();
    if (!tag.empty() && !tag.starts_with("tag:yaml.org,2002:")) return refuse_tag(at);
    const std::string anchor(anchor_view);
    const std::size_t start = event_.start_mark.index;
    const std::size_t budget_before = budget_.left;
    const Node* made = event_.type == YAML_SCALAR_EVENT ? scalar(at) : collection(at, depth);
    if (made != nullptr && !anchor.empty()) {
      const std::size_t written = std::max(event_.end_mark.index - start, made->text.size());
      anchors_[anchor] = {made, written + (budget_before - budget_.left)};
    }
    return made;
  }

  // The anchor and the tag.
  std::pair<std::string_view, std::string_view> properties() const {
    const auto both = [](const auto& data) {
      return std::pair(view_of(data.anchor), view_of(data.tag));
    };
    if (event_.type == YAML_SCALAR_EVENT) return both(event_.data.scalar);
    if (event_.type == YAML_SEQUENCE_START_EVENT) return both(event_.data.sequence_start);
    return both(event_.data.mapping_start);
  }

  const Node* alias(Position at) {
    const std::string name(view_of(event_.data.alias.anchor));
    const auto found = anchors_.find(name);
    if (found == anchors_.end()) {
      return refuse(at, fmt::format("no anchor {} ends before this alias", quote(name)));
    }
    return spend(found->second.size, at) ? found->second.node : nullptr;
  }

  const Node* scalar(Position at) {
    const auto& data = event_.data.scalar;
    const std::string_view text(reinterpret_cast<const char*>(data.value), data.length);
    const bool null = data.plain_implicit != 0 && is_null_word(text);
    const bool folded =
        data.style != YAML_LITERAL_SCALAR_STYLE && event_.end_mark.line > event_.start_mark.line;
    return &arena_.keep(Node{null ? Kind::Null : Kind::Scalar, folded, at, arena_.copy(text)});
  }

  const Node* collection(Position at, int depth) {
    const Kind kind = event_.type == YAML_MAPPING_START_EVENT ? Kind::Map : Kind::List;
    const std::size_t first = open_.size();
    while (true) {
      if (!advance()) return nullptr;
      if (event_.type == YAML_MAPPING_END_EVENT || event_.type == YAML_SEQUENCE_END_EVENT) break;
      const Node* item = node(depth + 1);
      if (item == nullptr) return nullptr;
      open_.push_back(item);
    }
    if (kind == Kind::Map && !finish_map(first)) return nullptr;
    const auto items = arena_.array<const Node*>(open_.size() - first);
    std::copy_n(open_.data() + first, items.size(), items.begin());
    open_.resize(first);
    return &arena_.keep(Node{kind, false, at, {}, items});
  }

  // Checks the keys of the map whose items start at `first`, and replaces `<<` by what it brings.
  bool finish_map(std::size_t first) {
    std::unordered_set<std::string_view> keys;
    const Node* merged = nullptr;
    std::size_t kept = first;
    for (std::size_t i = first; i < open_.size(); i += 2) {
      const Node& key = *open_[i];
      if (key.kind != Kind::Scalar || !keys.insert(key.text).second) {
        refuse(key.at, key.kind == Kind::Scalar ? fmt::format("repeated key {}", quote(key.text))
                                                : "a key must be a word");
        return false;
      }
      if (key.text == "<<") {
        merged = open_[i + 1];
      } else {
        open_[kept++] = open_[i];
        open_[kept++] = open_[i + 1];
      }
    }
    open_.resize(kept);
    if (merged == nullptr) return true;
    const std::span<const Node* const> one(&merged, 1);
    for (const Node* map : merged->kind == Kind::List ? merged->items : one) {
      if (map->kind != Kind::Map) {
        refuse(map->at, "<< takes a mapping, or a list of them");
        return false;
      }
      for (std::size_t i = 0; i < map->items.size(); i += 2) {
        if (!keys.insert(map->items[i]->text).second) continue;
        open_.insert(open_.end(), {map->items[i], map->items[i + 1]});
      }
    }
    return true;
  }

  const Source& source_;
  cel::Arena& arena_;
  Budget& budget_;
  Report& report_;
  yaml_parser_t parser_{};
  yaml_event_t event_{};
  std::vector<const Node*> open_;  // The items of every collection that has not ended.
  std::unordered_map<std::string, Anchored> anchors_;
};

constexpr std::string_view kBlanks = " \t\r\n";

bool is_blank(char32_t code) {
  return code < 0x80 && kBlanks.contains(static_cast<char>(code));
}

// The first character that `written` spells, in a scalar that began with `opening`.
Utf8Char written_character(std::string_view written, char opening) {
  if (opening == '\'' && written.starts_with("''")) return {U'\'', 2};
  if (opening != '"' || written.size() < 2 || written[0] != '\\') return decode_utf8(written);
  const char letter = written[1];
  const std::size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
  if (digits > 0) {
    return {parse_number<std::uint32_t>(written.substr(2, digits), 16).value_or(0), 2 + digits};
  }
  const bool blank = std::string_view("nrt \t\r\n").contains(letter);
  return {blank ? U' ' : U'\\', 2};
}

// The offset in the file of a scalar's text, and the character that opens the scalar.
std::pair<std::size_t, char> start_of(const Source& source, const Node& scalar) {
  const std::string_view text = source.text();
  const auto skip_to = [&](std::size_t found) { return std::min(found, text.size()); };
  std::size_t at = source.offset_of(scalar.at);
  while (at < text.size() && (text[at] == '&' || text[at] == '!')) {
    at = skip_to(text.find_first_not_of(kBlanks, text.find_first_of(kBlanks, at)));
  }
  const char opening = at < text.size() ? text[at] : ' ';
  if (opening == '"' || opening == '\'') ++at;
  if (opening == '|' || opening == '>') at = skip_to(text.find_first_of("\r\n", at));
  return {at, opening};
}

}  // namespace

const Node* parse(const Source& source, cel::Arena& arena, Budget& budget, Report& report) {
  return TreeBuilder(source, arena, budget, report).document();
}

// Folding and indentation change only white space, so the n-th other character of the text is the
// n-th other character that was written.
Position position_in(const Source& source, const Node& scalar, std::size_t offset) {
  const std::string_view text = source.text();
  auto [at, opening] = start_of(source, scalar);

  std::size_t before = 0;
  for (std::string_view rest = scalar.text.substr(0, offset); !rest.empty();) {
    const Utf8Char next = decode_utf8(rest);
    before += is_blank(next.code) ? 0 : 1;
    rest.remove_prefix(next.size);
  }
  const bool at_end = scalar.text.find_first_not_of(kBlanks, offset) == std::string_view::npos;
  while (at < text.size() && !(at_end && before == 0)) {
    const Utf8Char next = written_character(text.substr(at), opening);
    if (!is_blank(next.code) && before-- == 0) break;
    at = std::min(at + next.size, text.size());
  }
  return source.position_of(at);
}

std::vector<std::size_t> line_starts_in(const Source& source, const Node& scalar) {
  const std::string_view text = source.text();
  auto [at, opening] = start_of(source, scalar);
  std::vector<std::size_t> starts;
  std::size_t offset = scalar.text.find_first_not_of(kBlanks);
  bool fresh_line = false;
  while (at < text.size() && offset < scalar.text.size()) {
    const Utf8Char next = written_character(text.substr(at), opening);
    if (is_blank(next.code)) {
      fresh_line |= text.substr(at, next.size).find_first_of("\r\n") != std::string_view::npos;
    } else {
      if (std::exchange(fresh_line, false)) starts.push_back(offset);
      offset += decode_utf8(scalar.text.substr(offset)).size;
      offset = scalar.text.find_first_not_of(kBlanks, offset);
    }
    at += next.size;
  }
  return starts;
}

}  // namespace outcall::policy::yaml
