// nearfield-server: `nearfield serve` without Python. Its exit status is 0, 1 for a failure or 2
// for wrong usage. Server checks the options' values.

#include <atomic>
#include <charconv>
#include <csignal>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <map>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include "nearfield/log.h"
#include "nearfield/server.h"
#include "nearfield/types.h"

namespace {

constexpr std::string_view kUsage = R"(usage: nearfield-server FOLDER [options]

Serves a folder of collections with Qdrant's REST API. Each is the file FOLDER/NAME.nf.

  --host HOST               default: 127.0.0.1; any address but loopback needs a key
  --port PORT               default: 6333; with 0, the system chooses a free one
  --device D                default: NEARFIELD_DEVICE, or auto
  --read-only               refuse every write
  --tls-cert FILE           serve HTTPS with this PEM certificate
  --tls-key FILE            the certificate's private key
  --max-body-mb N           the largest body of a request (default: 32)
  --max-connections N       default: 4096
  --io-threads N            default: one for each core, up to 16
  --client-timeout SECONDS  how long a client may stall (default: 30)
  --drain-timeout SECONDS   how long requests may go on after SIGTERM (default: 8)
  --help, --version

NEARFIELD_API_KEY sets a key that clients must give, and NEARFIELD_READ_KEY one that cannot write.
)";

class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Sets an option, or returns false if the text is no value for it.
using Setter = std::function<bool(const std::string&)>;

template <class Text>
Setter text_setter(Text& option) {
  return [&option](const std::string& text) {
    option = text;
    return true;
  };
}

template <class Whole>
Setter whole_setter(Whole& option) {
  return [&option](const std::string& text) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), option);
    return error == std::errc() && end == text.data() + text.size();
  };
}

Setter seconds_setter(std::chrono::duration<double>& option) {
  return [&option](const std::string& text) {
    char* end = nullptr;
    option = std::chrono::duration<double>(std::strtod(text.c_str(), &end));
    return !text.empty() && *end == '\0';
  };
}

/// Sets the options, and returns the folder.
std::string parse(std::span<char*> arguments, nearfield::ServerOptions& options) {
  const std::map<std::string, Setter> setters{
      {"--host", text_setter(options.host)},
      {"--port", whole_setter(options.port)},
      {"--device", text_setter(options.device)},
      {"--tls-cert", text_setter(options.tls_cert)},
      {"--tls-key", text_setter(options.tls_key)},
      {"--max-body-mb", whole_setter(options.max_body_mb)},
      {"--max-connections", whole_setter(options.max_connections)},
      {"--io-threads", whole_setter(options.io_threads)},
      {"--client-timeout", seconds_setter(options.client_timeout)},
      {"--drain-timeout", seconds_setter(options.drain_timeout)},
  };
  std::optional<std::string> folder;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    const std::string argument = arguments[index];
    const std::string name = argument.substr(0, argument.find('='));
    if (const auto setter = setters.find(name); setter != setters.end()) {
      if (name == argument && ++index == arguments.size()) {
        throw UsageError(name + " needs a value");
      }
      if (!setter->second(name == argument ? arguments[index] : argument.substr(name.size() + 1))) {
        throw UsageError(name + " needs a number within its range");
      }
    } else if (argument == "--read-only") {
      options.read_only = true;
    } else if (argument == "--milvus-port") {
      throw UsageError("--milvus-port needs Python: use `nearfield serve`");
    } else if (argument.starts_with('-')) {
      throw UsageError("there is no option " + name);
    } else if (std::exchange(folder, argument)) {
      throw UsageError("give only one FOLDER");
    }
  }
  if (!folder || folder->empty()) {
    throw UsageError("give the FOLDER to serve");
  }
  return *folder;
}

std::string environment_variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::atomic<bool> should_stop{false};

/// A second signal ends the process at once.
void on_stop_signal(int /*number*/) {
  should_stop = true;
  std::signal(SIGINT, SIG_DFL);
  std::signal(SIGTERM, SIG_DFL);
}

void serve(std::span<char*> arguments) {
  nearfield::ServerOptions options{.api_key = environment_variable("NEARFIELD_API_KEY"),
                                   .read_key = environment_variable("NEARFIELD_READ_KEY")};
  const std::string folder = parse(arguments, options);
  nearfield::set_log_sink([](nearfield::LogLevel, std::string_view line) {
    std::cerr << "nearfield: " + std::string(line) + '\n';
  });
  std::signal(SIGINT, on_stop_signal);
  std::signal(SIGTERM, on_stop_signal);
  const nearfield::Server server(folder, options);
  std::cout << "Serving " << folder << " with Qdrant's API at " << server.url() << '\n'
            << "The dashboard is at " << server.url() << "/dashboard\n"
            << std::flush;
  while (!should_stop) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

}  // namespace

int main(int count, char** words) {
  try {
    const std::span<char*> arguments = std::span(words, count).subspan(1);
    for (const std::string_view argument : arguments) {
      if (argument == "--help" || argument == "-h") {
        std::cout << kUsage;
        return 0;
      }
      if (argument == "--version") {
        std::cout << "nearfield " << nearfield::version() << '\n';
        return 0;
      }
    }
    serve(arguments);
    return 0;
  } catch (const UsageError& error) {
    std::cerr << "nearfield-server: " << error.what() << "; see --help\n";
    return 2;
  } catch (const std::exception& error) {
    std::cerr << "nearfield-server: " << error.what() << '\n';
    return 1;
  }
}
