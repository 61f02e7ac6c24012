"""The queries by which PostgreSQL tells what a file touched."""

# The server's own objects have lower oids.
_FIRST_USER_OID = 16384

SCHEMAS = """
SELECT n.nspname, n.oid::bigint, n.nspname = ANY (current_schemas(false)),
       EXISTS (SELECT FROM pg_class WHERE relname = ?::name AND relnamespace = n.oid)
FROM pg_namespace n WHERE {users}"""
# Its parameter lists the schemas to leave out.
IS_USERS_TABLE = f"""
c.relkind IN ('r', 'p', 'f', 'v', 'm') AND c.oid >= {_FIRST_USER_OID} AND c.relnamespace <> ALL (?::oid[])"""
INDEXED = "SELECT indrelid::bigint FROM pg_index WHERE indexrelid = ANY (?::oid[])"

# The tables with a part that has one of some names, or depends on an object that has. A view stands or falls with its
# rule. The parameters are the names, the schemas in which they are not sought, whether anything is renamed or dropped
# (or else no view or other table's foreign key can change), and the schemas of the tables wanted.
CONCERNED = """
WITH RECURSIVE given AS (SELECT ?::name[] AS names, ?::oid[] AS skipped, ? AS moves),
reached (class, id, attribute) AS (
    SELECT class, id, 0 FROM given, unnest(names) AS name, LATERAL (
        SELECT tableoid, oid, relnamespace FROM pg_class WHERE relname = name
        UNION ALL SELECT tableoid, oid, typnamespace FROM pg_type WHERE typname = name
        UNION ALL SELECT tableoid, oid, pronamespace FROM pg_proc WHERE proname = name
        UNION ALL SELECT tableoid, oid, collnamespace FROM pg_collation WHERE collname = name
    ) AS named (class, id, place) WHERE place <> ALL (skipped)
    UNION SELECT next.* FROM reached, given, LATERAL (
        SELECT classid, objid, objsubid FROM pg_depend
        WHERE refclassid = class AND refobjid = id AND attribute IN (0, refobjsubid)
          AND (moves OR classid NOT IN ('pg_constraint'::regclass, 'pg_rewrite'::regclass))
        UNION ALL SELECT 'pg_class'::regclass, ev_class, 0 FROM pg_rewrite WHERE class = tableoid AND oid = id
    ) AS next
)
SELECT DISTINCT owner::bigint FROM reached, LATERAL (
    SELECT id WHERE class = 'pg_class'::regclass
    UNION ALL SELECT indrelid FROM pg_index WHERE class = 'pg_class'::regclass AND indexrelid = id
    UNION ALL SELECT conrelid FROM pg_constraint WHERE class = 'pg_constraint'::regclass AND oid = id
    UNION ALL SELECT adrelid FROM pg_attrdef WHERE class = 'pg_attrdef'::regclass AND oid = id
    UNION ALL SELECT tgrelid FROM pg_trigger WHERE class = 'pg_trigger'::regclass AND oid = id AND NOT tgisinternal
) AS owners (owner)
WHERE (SELECT relnamespace FROM pg_class WHERE oid = owner) = ANY (?::oid[])"""

# For the table `id`: each part's kind and name, and the transactions that wrote the rows that define it.
# Much that is no change rewrites a table's own row, so its row type stands for its name and existence.
_STAMPS = """
SELECT 'table', '', t.xmin FROM pg_class c JOIN pg_type t ON t.oid = c.reltype WHERE c.oid = id
UNION ALL SELECT 'table', '', xmin FROM pg_rewrite WHERE ev_class = id AND rulename = '_RETURN'
UNION ALL SELECT 'table', '', xmin FROM pg_inherits WHERE inhrelid = id
UNION ALL SELECT 'column', attname::text, xmin FROM pg_attribute WHERE attrelid = id AND attnum > 0
UNION ALL SELECT 'column', (SELECT attname::text FROM pg_attribute WHERE attrelid = id AND attnum = adnum), xmin
    FROM pg_attrdef WHERE adrelid = id
UNION ALL SELECT 'constraint', conname::text, xmin FROM pg_constraint WHERE conrelid = id
UNION ALL SELECT 'index', (SELECT relname::text FROM pg_class WHERE oid = indexrelid), xmin
    FROM pg_index WHERE indrelid = id
UNION ALL SELECT 'trigger', tgname::text, unnest(ARRAY[xmin, (SELECT xmin FROM pg_proc WHERE oid = tgfoid)])
    FROM pg_trigger WHERE tgrelid = id AND NOT tgisinternal"""
_ENUM_STAMPS = f"""
SELECT 'type', (SELECT nspname FROM pg_namespace WHERE oid = t.typnamespace) || '.' || t.typname, e.xmin
FROM pg_attribute a JOIN pg_type own ON own.oid = a.atttypid JOIN pg_enum e ON e.enumtypid IN (own.oid, own.typelem)
JOIN pg_type t ON t.oid = e.enumtypid WHERE a.attrelid = id AND a.atttypid >= {_FIRST_USER_OID}"""
# The parameters are some tables, and the oldest transaction that matters.
WRITTEN_SINCE = f"""
SELECT id::bigint, kind, name, xid::text
FROM unnest(?::oid[]) AS id, LATERAL ({_STAMPS} UNION ALL {_ENUM_STAMPS}) AS stamps (kind, name, xid)
WHERE age(xid) <= age(?::xid)"""
_CATALOGS = "type rewrite inherits attribute attrdef constraint index trigger proc enum".split()
_ALL_STAMPS = " UNION ALL ".join(f"SELECT xmin FROM pg_{catalog}" for catalog in _CATALOGS)
# Every transaction that has written any such row, from the given one on.
WRITERS_SINCE = f"SELECT xmin::text FROM ({_ALL_STAMPS}) AS stamps WHERE age(xmin) <= age(?::xid) GROUP BY xmin"

# A file's transaction stores one text: its ids, a semicolon, and the relations that it has locked.
# Enum values, function bodies and grants change without a lock on any table.
_LOCKED = f"""
SELECT DISTINCT relation FROM pg_catalog.pg_locks WHERE pid = pg_backend_pid() AND relation >= {_FIRST_USER_OID}
AND mode NOT IN ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock')"""
XID = "pg_catalog.txid_current()::text"
XID_AND_LOCKS = f"{XID} || ';' || array_to_string(ARRAY({_LOCKED}), ' ')"
# The ids of its savepoints. A row that we can see although its transaction is still in progress is our own.
# `newest` is a row written under the last savepoint. To ask about any later id could be an error.
SAVEPOINTS_XIDS = f"""array_to_string(ARRAY(
    SELECT DISTINCT xid::text FROM (
        SELECT xid FROM ({_LOCKED}) AS locked (id), LATERAL ({_STAMPS}) AS stamps (kind, name, xid)
        UNION ALL SELECT xmin FROM pg_proc WHERE oid >= {_FIRST_USER_OID}
        UNION ALL SELECT xmin FROM pg_enum
    ) AS written
    WHERE CASE WHEN age(xid) BETWEEN age(newest.xmin) AND -1
          THEN txid_status(txid_current() - age(xid)) = 'in progress' END
), ' ')"""
