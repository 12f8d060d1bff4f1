#include "io/http_parser.hpp"

#include <array>
#include <deque>
#include <limits>
#include <optional>
#include <string>

#include <boost/beast/http/basic_parser.hpp>

#include "core/text.hpp"

namespace outcall::io {

namespace http = boost::beast::http;

// The message being read, and the checks that Beast's parser leaves to us.
class HttpParser::Impl {
 public:
  explicit Impl(bool for_requests) : is_request(for_requests) {}
  virtual ~Impl() = default;
  virtual void restart(bool bodiless) = 0;
  virtual std::size_t put(std::string_view input, boost::system::error_code& error) = 0;
  virtual bool done() const = 0;
  virtual std::uint64_t body_left() const = 0;

  void clear() {
    HttpFields fields = std::move(head.fields);
    fields.clear();
    head = {.fields = std::move(fields)};
    trailers.clear();
    trailer_text.reset();
    scanned = 0;
    head_done = body_begun = ended = has_length = has_coding = bare_line_feed = false;
    problem = {};
  }

  Result<Step> feed_head(std::string_view input) {
    // Clients may leave an empty line after a body.
    if (scanned == 0 && input.starts_with("\r\n")) return Step{2, {}};
    std::size_t size = 0;
    for (std::size_t at = input.find('\n', scanned); at < kMaxHttpHead && size == 0;
         at = input.find('\n', scanned)) {
      const bool crlf = at > scanned && input[at - 1] == '\r';
      if (!crlf && is_request) return fail(Fault::Malformed, "a line does not end in CRLF");
      bare_line_feed = bare_line_feed || !crlf;
      if (at == scanned + (crlf ? 1 : 0)) size = at + 1;
      scanned = at + 1;
    }
    if (size == 0) return need_more(input);
    // Beast's callbacks give views of what it is offered, so offer it a copy that stays.
    head_text.assign(input.substr(0, size));
    if (!is_request) mend_response_head();
    boost::system::error_code error;
    put(head_text, error);
    if (error) return refuse(error);
    head_done = true;
    return Step{size, {}};
  }

  Result<Step> feed_body(std::string_view input) {
    // Beast asserts that it never sees a last chunk in fewer bytes than the shortest whole one.
    constexpr std::string_view kShortestEnd = "0\r\n\r\n";
    if (head.framing == Framing::Chunked && !body_begun && input.starts_with('0') &&
        input.size() < kShortestEnd.size()) {
      return Step{};
    }
    piece = {};
    boost::system::error_code error;
    const std::size_t consumed = put(input, error);
    if (error == http::error::need_more) return need_more(input);
    if (error) return refuse(error);
    if (consumed - piece.size() > kMaxHttpHead) return too_large();
    body_begun = true;
    return Step{consumed, piece};
  }

  void add_field(http::field known, std::string_view name, std::string_view value) {
    if (head_done) {
      if (!trailer_text) trailer_text.emplace();
      const std::string_view kept_name = trailer_text->emplace_back(name);
      trailers.push_back({kept_name, trailer_text->emplace_back(value)});
      return;
    }
    // Beast unfolds a continued line into a buffer of its own.
    if (!value.empty() && (std::less<>()(value.data(), head_text.data()) ||
                           std::greater<>()(value.data(), head_text.data() + head_text.size()))) {
      problem = "a header is folded over several lines";
    } else if (known == http::field::content_length) {
      const auto length = parse_number<std::uint64_t>(value);
      if (has_length && !is_request && length == head.content_length) return;
      if (std::exchange(has_length, true) || !length || *length > kMaxLength) {
        problem = "bad or repeated Content-Length";
      }
      head.content_length = length.value_or(0);
    } else if (known == http::field::transfer_encoding) {
      if (std::exchange(has_coding, true) || !equals_ignoring_case(value, "chunked") ||
          head.version < 11) {
        problem = "the only transfer coding is chunked, in HTTP/1.1";
      }
    }
    head.fields.push_back({name, value});
  }

  HttpHead head;
  HttpFields trailers;
  std::string_view piece;
  std::string_view problem;
  bool head_done = false;
  bool ended = false;
  bool has_length = false;
  bool has_coding = false;

 private:
  static constexpr std::uint64_t kMaxLength = std::numeric_limits<std::int64_t>::max();

  // Servers get away with bare line feeds and with no space after the status, since every client
  // takes them. A response is written afresh before anyone else reads it, so it is safe to as well.
  void mend_response_head() {
    if (bare_line_feed) {
      std::string mended;
      for (const char c : head_text) {
        if (c == '\n' && !mended.ends_with('\r')) mended += '\r';
        mended += c;
      }
      head_text = std::move(mended);
    }
    constexpr std::size_t kStatusEnd = std::string_view("HTTP/1.1 200").size();
    if (head_text.find('\r') == kStatusEnd) head_text.insert(kStatusEnd, 1, ' ');
  }

  static std::unexpected<Error> too_large() {
    return fail(Fault::HeadTooLarge, "a head, chunk line or trailer is over {} bytes",
                kMaxHttpHead);
  }

  static Result<Step> need_more(std::string_view input) {
    if (input.size() >= kMaxHttpHead) return too_large();
    return Step{};
  }

  std::unexpected<Error> refuse(const boost::system::error_code& error) const {
    return fail(Fault::Malformed, "{}", problem.empty() ? error.message() : std::string(problem));
  }

  bool is_request;
  bool body_begun = false;
  bool bare_line_feed = false;
  std::string head_text;
  std::optional<std::deque<std::string>> trailer_text;
  std::size_t scanned = 0;  // The start of the head's first unfinished line.
};

template <bool IsRequest>
class HttpParser::Reader final : public Impl {
 public:
  Reader() : Impl(IsRequest) {}

  void restart(bool bodiless) override {
    clear();
    parser_.emplace(*this);
    parser_->header_limit(kMaxHttpHead);
    parser_->body_limit(boost::none);
    parser_->skip(bodiless);
  }

  std::size_t put(std::string_view input, boost::system::error_code& error) override {
    const std::size_t consumed = parser_->put(boost::asio::buffer(input), error);
    if (!error && !head_done) {
      head.keep_alive = parser_->keep_alive();
      head.framing = framing();
    }
    return consumed;
  }

  bool done() const override { return ended || parser_->is_done(); }

  std::uint64_t body_left() const override {
    if (!head_done || done() || head.framing != Framing::Length) return 0;
    return parser_->content_length_remaining().value_or(0);
  }

 private:
  class Callbacks final : public http::basic_parser<IsRequest> {
   public:
    explicit Callbacks(Impl& owner) : owner_(owner) {}

   private:
    using Text = boost::beast::string_view;
    using Code = boost::system::error_code;

    void on_request_impl(http::verb, Text method, Text target, int version, Code&) override {
      owner_.head.method = method;
      owner_.head.target = target;
      owner_.head.version = version;
    }
    void on_response_impl(int status, Text reason, int version, Code&) override {
      owner_.head.status = static_cast<unsigned>(status);
      owner_.head.reason = reason;
      owner_.head.version = version;
    }
    void on_field_impl(http::field known, Text name, Text value, Code& error) override {
      owner_.add_field(known, name, value);
      if (!owner_.problem.empty()) error = http::error::bad_value;
    }
    std::size_t on_body_impl(Text body, Code&) override {
      owner_.piece = body;
      return body.size();
    }
    std::size_t on_chunk_body_impl(std::uint64_t, Text body, Code& error) override {
      return on_body_impl(body, error);
    }
    void on_header_impl(Code&) override {}
    void on_body_init_impl(const boost::optional<std::uint64_t>&, Code&) override {}
    void on_chunk_header_impl(std::uint64_t, Text, Code&) override {}
    void on_finish_impl(Code&) override {}

    Impl& owner_;
  };

  Framing framing() const {
    // The length of a response with no body, such as a 304, describes some other message.
    if (parser_->is_done() && (has_coding || head.content_length != 0)) return Framing::None;
    if (has_coding) return Framing::Chunked;
    if (has_length) return Framing::Length;
    return parser_->is_done() ? Framing::None : Framing::UntilClose;
  }

  std::optional<Callbacks> parser_;
};

HttpParser::HttpParser(Kind kind) {
  if (kind == Kind::Request) {
    impl_ = std::make_unique<Reader<true>>();
  } else {
    impl_ = std::make_unique<Reader<false>>();
  }
  reset();
}

HttpParser::HttpParser(HttpParser&&) noexcept = default;
HttpParser& HttpParser::operator=(HttpParser&&) noexcept = default;
HttpParser::~HttpParser() = default;

void HttpParser::reset(bool bodiless) {
  impl_->restart(bodiless);
}

Result<HttpParser::Step> HttpParser::feed(std::string_view input) {
  if (input.empty() || done()) return Step{};
  return impl_->head_done ? impl_->feed_body(input) : impl_->feed_head(input);
}

std::uint64_t HttpParser::body_left() const {
  return impl_->body_left();
}

void HttpParser::skip_body(std::size_t size) {
  // Beast counts these without reading them.
  static std::array<char, kMaxHttpHead> stand_in;
  while (size > 0) {
    const std::size_t part = std::min(size, stand_in.size());
    size -= feed({stand_in.data(), part}).value().consumed;
  }
}

Result<> HttpParser::finish() {
  if (impl_->head_done && impl_->head.framing == Framing::UntilClose) impl_->ended = true;
  if (!done()) return fail(Fault::Unavailable, "the connection closed before the message's end");
  return {};
}

bool HttpParser::head_done() const {
  return impl_->head_done;
}

bool HttpParser::done() const {
  return impl_->done();
}

const HttpHead& HttpParser::head() const {
  return impl_->head;
}

const HttpFields& HttpParser::trailers() const {
  return impl_->trailers;
}

}  // namespace outcall::io
