"""What a file may drop without naming it."""

# Each row is a name, and what tells this object from others of that name. The views' collations differ.
QUERY = " UNION ALL ".join(
    f"SELECT CONVERT({name} USING utf8mb4) COLLATE utf8mb4_bin, HEX({identity}) FROM information_schema.{view} "
    f"WHERE {schema} = DATABASE()"
    for view, schema, name, identity in (
        ("tables", "table_schema", "table_name", "table_type"),
        ("triggers", "trigger_schema", "trigger_name", "event_object_table"),
        ("routines", "routine_schema", "routine_name", "routine_type"),
        ("events", "event_schema", "event_name", "event_type"),
    )
)
