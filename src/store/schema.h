// What makes an SQLite database a collection's file: its signature, its format and its tables.
#pragma once

#include <span>

#include "store/header.h"
#include "store/sqlite.h"

namespace nearfield::store {

/// The names of the tables that a file with these settings has.
[[nodiscard]] std::span<const char* const> tables_for(const Settings& settings);

/// Creates the tables in an empty database. Call it outside a transaction.
void create_schema(Connection& connection, const Settings& settings);

/// Throws unless the file is nearfield's, in a known format. Never changes the file, so it is safe
/// on another program's database.
void check_signature(Connection& connection);

/// Within a transaction, checks the format of the last commit, and that its tables have the
/// definitions that create_schema gave them.
void check_schema(Connection& connection);

}  // namespace nearfield::store
