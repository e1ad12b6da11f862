//! The Hansa hub: documents, planning and region links.
