#pragma once

#include <expected>
#include <string>
#include <utility>

#include <fmt/core.h>

namespace outcall {

// Why something failed. Each value is the HTTP status that the APIs report it with.
enum class Fault : unsigned {
  Malformed = 400,
  Unauthorized = 401,
  Forbidden = 403,
  NotFound = 404,
  WrongMethod = 405,
  TooSlow = 408,
  Conflict = 409,
  TooLarge = 413,
  Invalid = 422,
  OverLimit = 429,
  HeadTooLarge = 431,
  Internal = 500,
  Upstream = 502,
  Unavailable = 503,
  Timeout = 504,
};

struct Error {
  Fault fault = Fault::Internal;
  std::string message;
};

template <class T = void, class E = Error>
using Result = std::expected<T, E>;

template <class... Args>
[[nodiscard]] std::unexpected<Error> fail(Fault fault, fmt::format_string<Args...> format,
                                          Args&&... args) {
  return std::unexpected(Error{fault, fmt::format(format, std::forward<Args>(args)...)});
}

// Passes on the error of a failed result: `if (!port) return fail(port);`.
template <class T, class E>
[[nodiscard]] std::unexpected<E> fail(const Result<T, E>& failed) {
  return std::unexpected(failed.error());
}

// "<what>: <the text of errno>", as our own failure.
[[nodiscard]] std::unexpected<Error> fail_errno(std::string_view what);

}  // namespace outcall
