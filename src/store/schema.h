// What makes an SQLite database a collection's file: its signature, its format and its tables.
#pragma once

#include <span>

#include "store/header.h"
#include "store/sqlite.h"

namespace nearfield::store {

/// The names of the tables that a file with these settings has.
[[nodiscard]] std::span<const char* const> tables_for(const Settings& settings);

/// Gives an empty database the tables, outside a transaction.
void create_schema(Connection& connection, const Settings& settings);

/// Throws unless the file has a format that is known. It changes nothing, whoever's file it is.
void check_signature(Connection& connection);

/// The same for the last commit, within a transaction, and that its tables are as they were made.
void check_schema(Connection& connection);

}  // namespace nearfield::store
