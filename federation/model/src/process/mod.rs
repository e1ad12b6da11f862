//! Decisions about services that run as plain processes.
