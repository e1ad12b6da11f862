//! What an agent does about each object.
