"""A column rename with no downtime, written out as files."""
