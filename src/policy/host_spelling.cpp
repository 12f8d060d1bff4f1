#include "policy/host_spelling.hpp"

#include <algorithm>

#include "core/host.hpp"
#include "core/text.hpp"

namespace outcall::policy {
namespace {

constexpr std::string_view kOnlyAHost = "a host has no scheme, port, path or prefix length";

bool is_ascii(std::string_view text) {
  return std::all_of(text.begin(), text.end(), [](unsigned char c) { return c < 0x80; });
}

// Part of a name: each label in lower case and punycode.
std::string respell_part(std::string_view text) {
  std::string out;
  for (const std::string_view label : split(text, '.')) {
    const auto host = is_ascii(label) ? Host() : Host::parse(label).value_or(Host());
    out.append(host.is_name() ? host.text() : to_lower(label)).append(".");
  }
  out.pop_back();
  return out;
}

std::string respell_ending(std::string_view text) {
  if (text.size() > 1 && text.ends_with('.')) text.remove_suffix(1);
  return respell_part(text);
}

// Each of these three gives what is still wrong with `text`, if anything.
std::string respell_whole(std::string& text, bool lookup) {
  const auto host = Host::parse(text);
  // A query may be for a name that only looks like an address, or that no host could have.
  if (host && (host->is_name() || !lookup)) {
    text = host->text();
    return {};
  }
  std::string fault;
  if (!host && (!lookup || text.find_first_of("*/: ") != std::string::npos)) {
    fault = fmt::format("no host is ever {}: {}", quote(text),
                        text.starts_with("*.")
                            ? "use endsWith, or `hosts`, for the names below a domain"
                            : kOnlyAHost);
  }
  text = respell_ending(text);
  return fault;
}

std::string respell_fragment(std::string& text, HostUse use, bool lookup) {
  const std::string written = text;
  const std::string_view view = written;
  const bool cut_label = (use != HostUse::Start && !is_ascii(view.substr(0, view.find('.')))) ||
                         (use != HostUse::Ending && !is_ascii(view.substr(view.rfind('.') + 1)));
  text = use == HostUse::Ending ? respell_ending(text) : respell_part(text);
  if (text.contains('*')) return "* is no wildcard here, and no host holds one";
  const bool part_of_ipv6 = text.find_first_not_of("0123456789abcdef:") == std::string::npos;
  if (!part_of_ipv6 && !is_alnum_or(text, lookup ? "-_.\\" : "-_.")) {
    return fmt::format("no host holds {}: {}", quote(written), kOnlyAHost);
  }
  if (use == HostUse::Ending && text.contains('.') && is_alnum(text.front())) {
    return fmt::format("endsWith({}) has no leading dot, so it also matches {}; write {}",
                       quote(text), quote("evil" + text), quote("." + text));
  }
  if (!cut_label) return {};
  return fmt::format("hosts are in punycode, so {} is found only as a whole label: {}",
                     quote(written), quote(text));
}

std::string respell_regex(std::string& regex) {
  const std::string_view view = regex;
  if (!is_ascii(view)) return "hosts are in punycode, so this pattern must be too, as in xn--...";
  bool has_capital = false;
  bool capitals_only = false;
  for (std::size_t i = 0; i < view.size(); ++i) {
    if (view[i] == '\\') {
      ++i;
    } else if (view[i] == '[') {
      const std::string_view set = view.substr(i, view.find(']', i) - i);
      capitals_only |= !set.starts_with("[^") && !set.contains('\\') && to_lower(set) != set &&
                       to_upper(set) == set;
      i += set.size();
    } else {
      has_capital |= view[i] != to_lower(view[i]);
    }
  }
  if (has_capital && !view.starts_with("(?i)")) regex.insert(0, "(?i)");
  if (regex.contains("://")) return std::string(kOnlyAHost);
  if (regex.ends_with("\\.$")) return "a host has no final dot";
  if (!capitals_only || regex.starts_with("(?i)")) return {};
  return "hosts are in lower case, so a class of capitals never matches";
}

}  // namespace

bool is_spelt_as_host(std::string_view text) {
  return is_ascii(text) && to_lower(text) == text;
}

void respell_host_literal(cel::Expr& literal, HostUse use, bool lookup,
                          std::vector<cel::Diagnostic>& warnings) {
  std::string& text = literal.text;
  if (text.empty()) return;
  std::string fault;
  if (use == HostUse::Whole) {
    fault = respell_whole(text, lookup);
  } else if (use == HostUse::Regex) {
    fault = respell_regex(text);
  } else if (use == HostUse::Piece || use == HostUse::LastPiece) {
    if (text.contains("://") && use == HostUse::LastPiece) fault = kOnlyAHost;
    text = use == HostUse::Piece ? respell_part(text) : respell_ending(text);
  } else {
    fault = respell_fragment(text, use, lookup);
  }
  if (!fault.empty()) warnings.push_back({literal.offset, std::move(fault)});
}

void warn_of_unspelt_host(const cel::Expr& literal, std::vector<cel::Diagnostic>& warnings) {
  std::string_view host = literal.text;
  if (const std::size_t mark = host.find("://"); mark != std::string_view::npos) {
    host.remove_prefix(mark + 3);
  }
  host = host.substr(0, host.find('/'));
  if (!host.contains('.') || is_spelt_as_host(host)) return;
  warnings.push_back(
      {literal.offset, fmt::format("hosts are in lower case and punycode; if {} is one, write {}",
                                   quote(host), quote(respell_part(host)))});
}

}  // namespace outcall::policy
