// The server, for `nearfield serve`.

#include "nearfield/server.h"

#include <nanobind/stl/string.h>

#include <cstdint>
#include <limits>
#include <memory>

#include "arguments.h"
#include "logging.h"
#include "module.h"

namespace nearfield::python {
namespace {

using OwnedServer = Owned<std::unique_ptr<Server>>;

std::uint16_t to_port(nb::handle value) {
  const std::size_t port = to_count(value, "port", 0);
  if (port > std::numeric_limits<std::uint16_t>::max()) {
    refuse_argument("port", value, "at most 65535");
  }
  return static_cast<std::uint16_t>(port);
}

/// A key need not be UTF-8, and no message may quote it.
std::string to_secret(const nb::bytes& key) { return {key.c_str(), key.size()}; }

void start_server(OwnedServer* self, nb::handle folder, const nb::bytes& api_key,
                  const nb::bytes& read_key,
                  const nb::typed<nb::dict, nb::str, nb::object>& given) {
  ServerOptions options{.api_key = to_secret(api_key), .read_key = to_secret(read_key)};
  const auto set = [&given](auto& option, const char* name, const auto& convert) {
    if (given.contains(name) && !given[name].is_none()) {
      option = convert(given[name], name);
    }
  };
  const auto count = [](nb::handle value, const char* name) { return to_count(value, name, 0); };
  const auto path = [](nb::handle value, const char*) { return to_path(value); };
  const auto seconds = [](nb::handle value, const char* name) {
    return std::chrono::duration<double>(to_number(value, name));
  };
  set(options.host, "host", to_text);
  set(options.port, "port", [](nb::handle value, const char*) { return to_port(value); });
  set(options.device, "device", to_text);
  set(options.read_only, "read_only", to_flag);
  set(options.tls_cert, "tls_cert", path);
  set(options.tls_key, "tls_key", path);
  set(options.max_body_mb, "max_body_mb", count);
  set(options.max_connections, "max_connections", count);
  set(options.io_threads, "io_threads", count);
  set(options.client_timeout, "client_timeout", seconds);
  set(options.drain_timeout, "drain_timeout", seconds);
  const std::filesystem::path where = to_path(folder);
  new (self) OwnedServer(without_gil([&] { return std::make_unique<Server>(where, options); }));
}

}  // namespace

void bind_server(nb::module_& module) {
  final_class<OwnedServer>(module, "_Server", "Answers Qdrant's REST API on threads of its own.")
      .def("__init__", start_server, nb::arg("folder"), nb::arg("api_key"), nb::arg("read_key"),
           nb::arg("options"),
           "`options` may have any of C++'s ServerOptions. None stands for the default.")
      .def_prop_ro("url", [](const OwnedServer& self) { return (*self)->url(); })
      .def(
          "flush_log", [](const OwnedServer&) { flush_log_lines(); },
          "Pass what the server's threads have logged to `logging`.")
      .def(
          "stop", [](OwnedServer& self) { without_gil([&] { (*self)->stop(); }); },
          "Answer the requests in progress, and close the collections.");
}

}  // namespace nearfield::python
