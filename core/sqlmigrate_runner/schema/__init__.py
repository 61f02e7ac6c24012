"""A schema as values, and the differences between two. Nothing here touches a database."""
