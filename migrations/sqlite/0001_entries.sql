-- Everything that a hub or an agent keeps: ordered keys with opaque values, grouped in spaces.
CREATE TABLE entries (
    space TEXT NOT NULL,
    key   TEXT NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (space, key)
) STRICT;
