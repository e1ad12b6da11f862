//! Hansa's driver for plain processes.
