CREATE TABLE accounts (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    password_hash TEXT NOT NULL
) STRICT;

CREATE TABLE messages (
    id INTEGER PRIMARY KEY, -- what clients see: 31 bits, which wrap round
    serial INTEGER NOT NULL, -- the order of arrival
    recipient INTEGER NOT NULL REFERENCES accounts,
    sender INTEGER REFERENCES accounts, -- null for the back end
    from_id INTEGER NOT NULL,
    to_id INTEGER NOT NULL,
    content TEXT
) STRICT;
CREATE INDEX waiting ON messages (recipient, serial);

CREATE TABLE members (
    room TEXT NOT NULL,
    account INTEGER NOT NULL REFERENCES accounts,
    PRIMARY KEY (room, account)
) STRICT, WITHOUT ROWID;

CREATE TABLE counter (next_serial INTEGER NOT NULL) STRICT;
INSERT INTO counter VALUES (0);
