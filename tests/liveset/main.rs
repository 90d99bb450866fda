//! Every test here runs the built binary, over real sockets and against real servers.

#[macro_use]
mod harness;

mod access;
mod audit;
mod clients;
mod commands;
mod compatibility;
mod computed;
mod config_files;
mod connections;
mod crashes;
mod databases;
mod deletes;
mod dimensions;
mod docs;
mod engine_contract;
mod exports;
mod files;
mod identifiers;
mod incremental;
mod leaks;
mod limits;
mod memory;
mod mending;
mod model;
mod model_of_sources;
mod opensearch;
mod outdated;
mod parquet_files;
mod periods;
mod plans;
mod publications;
mod queries;
mod random_expressions;
mod random_queries;
mod recovery;
mod relations;
mod roles;
mod rules;
mod search;
mod sources;
mod swap;
mod tls;
mod totals;
mod workbooks;
