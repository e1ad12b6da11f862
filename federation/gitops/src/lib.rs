//! Reads files into Hansa documents.
