"""What a file may drop without naming it."""

# Each row is a name, and what tells this object from others of that name. Lower oids are the server's own.
QUERY = """
SELECT relname::text, oid::bigint FROM pg_catalog.pg_class
WHERE oid >= 16384 AND relkind <> 't' AND relpersistence <> 't'
UNION ALL SELECT proname::text, oid::bigint FROM pg_catalog.pg_proc WHERE oid >= 16384
UNION ALL SELECT tgname::text, oid::bigint FROM pg_catalog.pg_trigger WHERE NOT tgisinternal
UNION ALL SELECT evtname::text, oid::bigint FROM pg_catalog.pg_event_trigger
UNION ALL SELECT polname::text, oid::bigint FROM pg_catalog.pg_policy
UNION ALL SELECT rulename::text, oid::bigint FROM pg_catalog.pg_rewrite WHERE rulename <> '_RETURN'
UNION ALL SELECT conname::text, oid::bigint FROM pg_catalog.pg_constraint WHERE oid >= 16384
UNION ALL SELECT typname::text, oid::bigint FROM pg_catalog.pg_type WHERE oid >= 16384 AND typtype IN ('d', 'e', 'r')
"""
