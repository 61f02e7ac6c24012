"""Taking over from another tool: its folder (`import`), and its database (`baseline`)."""
